# The statuses of a task in the Model Context Protocol.
# Every edge is from the specification of 2025-11-25; none is our reading.
name: mcp-task
transitions:
  working: [input_required, completed, failed, cancelled]
  input_required: [working, completed, failed, cancelled]
trace: {repeats: merge}         # polling reports a status many times
checks: {failed-run: warning}   # the protocol allows a task to fail
