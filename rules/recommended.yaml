# Faults of any agent: loops, lost results, bad calls, limits and invented ids.
# `tracekit scan` uses this file. Add it to your own rules with `extends: recommended`.
name: recommended
checks:
  no-progress: error
  lost-result: error
  invalid-arguments: error
  unknown-tool: error
  cut-off: error
  invented-id: warning
