"""Rows of spans to activities."""
