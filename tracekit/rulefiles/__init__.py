"""Finding, loading and checking rule files, and reading diagrams as rules."""
