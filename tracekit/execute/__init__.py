"""Running the stages over a whole input."""
