"""The guard: one run, judged step by step as it happens, and its record."""
