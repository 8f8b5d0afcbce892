"""How much input and memory a decoding process is worth. It is asked before anything heavy is imported."""

USUAL_MEMORY = 1 << 30
MEMORY_PER_PROCESS = 250 << 20
MIN_BYTES_PER_PROCESS = 24 << 20  # As many bytes as are decoded while one starts.
SHARE_FRACTION = 0.12  # Of the memory: the input that a process decodes before it hands over the rows.
WHOLE_FILE_BYTES = 96 << 20  # A larger file that cannot be cut may not fit, and only the first process can spill.
