"""Facts about steps as columns, the findings that verdicts make of them, and the figures."""
