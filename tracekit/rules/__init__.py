"""Rule files: from text, through typed keys, to a `Machine` that answers questions about states and moves."""
