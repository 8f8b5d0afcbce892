# Read a file before editing it; test after the last edit and before a commit.
# A policy for Claude Code (Bash, Edit), Pi (bash, edit) and Codex (shell, exec_command, apply_patch).
# Codex reads files through the shell, so its patches are held only to the rule about tests.
# `args` is JSON text, in which a command's own " is \" and a new line is \n. \x27 is a single quote.
name: coding-agent
states:
  test:   # Add your own runner. `pytest && git commit` is a test, and `git commit && pytest` a commit.
    match: |-
      name in ('Bash', 'bash', 'shell', 'shell_command', 'local_shell_call', 'exec_command') and args ~ '(?x)
        "(command|cmd)":\s?\[?"
        ( (?> (?!git(\s-[Cc]\s\S+|\s--\S+)*\W+commit\b)           # pass over what comes first, unless it commits;
              ( sh\s-l?c\s(\x27|\\") | \x27((?!\\n)[^\x27])*\x27 | \\"((?!\\n).)*?\\"   # quoted text is no command
              | ",\s?" | \\. | [^"] )
          )*?
          ( [;&|(] | \\n | -l?c",\s?" | sh\s-l?c\s(\x27|\\")       # a runner counts after a separator,
          | ( [A-Z]\d*=[\w./:-]* | (run|exec|npx|uvx)(\s--?[\w-]+)*   # or after what launches it
            | time | timeout\s\w+ | -m ) (\s|",\s?")
          )
        )?
        \s* ([\w.~/-]*/)?
        ( pytest | unittest | tox | jest | vitest
        | (npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?) \W+ (run\W+)? test(s|[-:][\w:-]+)?
        ) (?![\w./-])'
  commit:
    match: |-
      name in ('Bash', 'bash', 'shell', 'shell_command', 'local_shell_call', 'exec_command') and args ~ '(?x)
        "(command|cmd)":\s?\[?"
        (?> sh\s-l?c\s(\x27|\\") | \x27((?!\\n)[^\x27])*\x27 | \\"((?!\\n).)*?\\" | ",\s?" | \\. | [^"] )*?
        (\b|(?<=\\[nt])) git (\s-[Cc]\s(?>\\".*?\\"|\S)+|\s--\S+)* (\s+|",\s?") commit (?![\w-])'
    requires: {state: test, since: [Edit, MultiEdit, NotebookEdit, Write, edit, write, apply_patch]}
  Edit: &read-first
    requires: {state: [Read, Write], same: args.file_path}
  MultiEdit: *read-first
  edit:
    requires: {state: [read, write], same: args.path}
