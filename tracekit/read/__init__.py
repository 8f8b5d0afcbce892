"""Files to rows of events or spans. A format knows nothing of frameworks, and every value leaves here as text."""
