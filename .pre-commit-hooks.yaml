- id: tracekit-lint
  name: tracekit lint
  description: Check recorded runs against the rules. `args` are those of `tracekit lint`.
  language: python
  entry: tracekit lint
  args: [traces]
  # A run may be spread over files, and a change of rules bears on every trace.
  pass_filenames: false
  always_run: true

- id: tracekit-check
  name: tracekit check
  description: Find faults in rule files.
  language: python
  entry: tracekit check
  files: (^|[/.])tracekit\.(ya?ml|json)$
  require_serial: true
