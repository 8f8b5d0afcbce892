"""What a coding agent's tool call runs, reads and changes. Nothing here runs a command or opens a file."""
