"""Rows of events to activities."""
