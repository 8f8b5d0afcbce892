"""One part of the input, checked in bulk: the answers to queries as columns, and the findings."""
