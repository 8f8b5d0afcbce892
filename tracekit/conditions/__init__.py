"""Conditions in a small part of SQL. One is a function of the values that it names, and can reach nothing else."""
