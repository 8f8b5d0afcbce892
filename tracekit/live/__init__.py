"""Facts about one run, kept step by step as it happens. The verdicts are those that `batch` calls."""
