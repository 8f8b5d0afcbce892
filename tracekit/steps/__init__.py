"""Rows of events or spans to activities, and activities to the ordered steps of each run."""
