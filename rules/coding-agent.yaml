# Read a file before editing it; test after the last edit and before a commit.
# A policy for Claude Code (Bash, Edit), Pi (bash, edit) and Codex (shell, exec_command, apply_patch).
# Codex reads files through the shell, so its patches are held only to the rule about tests.
name: coding-agent
states:
  test:   # Add your own runner. The first match names the step, so `pytest && git commit` is a test.
    match: |-
      name in ('Bash', 'bash', 'shell', 'shell_command', 'exec_command') and args ~ '(?x)
        ( "(command|cmd)":\s?\[?" | -l?c",\s?"     # a runner counts at the start of the command,
        | [;&|(/] | \\n                            # after a separator or a folder,
        | =\w* | run | npx | -m | timeout\s\w+     # or after what launches it
        ) \s*
        ( pytest | unittest | tox | jest | vitest
        | (npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?) \W+ (run\W+)? test
        ) \b'
  commit:
    match: >-
      name in ('Bash', 'bash', 'shell', 'shell_command') and args.command ~ '\bgit( -[Cc] \S+)*\W+commit\b'
      or name = 'exec_command' and args.cmd ~ '\bgit( -[Cc] \S+)* commit\b'
    requires: {state: test, since: [Edit, MultiEdit, Write, edit, write, apply_patch]}
  Edit: &read-first
    requires: {state: [Read, Write], same: args.file_path}
  MultiEdit: *read-first
  edit:
    requires: {state: [read, write], same: args.path}
