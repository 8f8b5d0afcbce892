"""The few queries that a rule may ask about a run, each with its answer for one step. `batch` answers them in bulk."""
