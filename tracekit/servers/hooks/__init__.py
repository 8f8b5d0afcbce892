"""The guard as a hook of a coding agent: one event in, one reply out."""
