# Read a file before editing it; test after the last edit and before a commit.
# For Claude Code, Codex, Pi and other coding agents. docs/audit.md explains `runs` and `changed_paths`.
name: coding-agent

let:
  # Add your own test runner here.
  tests: |-
    ['pytest', 'unittest', 'tox', 'jest', 'vitest', 'cargo test', 'go test', 'mvn test', 'gradle test', 'gradlew test',
     'make test*', 'npm test', 'npm run test*', 'pnpm test*', 'yarn test*', 'bun test*']
  commits: coalesce(runs('git commit'), false)
  # `pytest && git commit` is a test. `git commit && pytest` and `pytest; git commit` are commits.
  is_test: coalesce(runs(tests) and (not commits or runs_after('git commit', tests)), false)
  # What the runners print at the end.
  says_passed: |-
    result ~ '\b[1-9]\d* pass(ed|ing)?\b' or result ~ '\bOK\b' or result ~ '\bok\s.*(\ds|cached)' or result ~ 'BUILD SUCCESS'
  says_failed: |-
    result ~ '\b[1-9]\d* (fail|error)' or result ~ '\bFAIL'
  # Add your own kinds of source file here. Logs, notes and what the shell writes in /tmp need no test.
  changes_source: |-
    any(path ~ '\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|swift|c|cc|cpp|h)$'
        and (path !~ '^(/private)?/tmp/' or name in ['write_file', 'replace'])
        and (not is_test or path in changed_after(tests)) for path in changed_paths)
  # To name `args.command` would show every shell line in the outputs.
  is_script: |-
    name in ['exec', 'codemode'] and coalesce(args !~ '^\{.*"command":', true)
  # Agents often delete a script of their own after the last test.
  cleans_up: runs('rm', 'Remove-Item') and not runs('sed -i*')
  edits_source: coalesce(changes_source and not cleans_up, false)

trace:
  # After `pytest | tail` or `pytest || true`, only the output tells whether the tests passed.
  error_when: is_test and hides_status(tests) and not coalesce(says_passed and not says_failed, false)

states:
  test:
    match: is_test
  commit:
    match: commits
    requires: {state: test, since: [Edit, MultiEdit, NotebookEdit, Write, edit, write, apply_patch]}
  # Codex reads files through the shell, so its patches are held only to the rule about tests.
  Edit: &read-first
    requires: {state: [Read, Write], same: args.file_path}
  MultiEdit: *read-first
  edit:
    requires: {state: [read, write], same: args.path}

remember:
  # For each test and each call of an edit tool: was it a test?
  was_test: {from: [test, Edit, MultiEdit, NotebookEdit, Write, edit, write, apply_patch], value: is_test}
  # The same of the latest step that tested or edited source in any way, under the key `true`.
  latest_was_test: {from: "*", by: is_test or edits_source, value: not edits_source}

rules:
  test-after-shell-edit:   # `sed -i`, `> app.py`, and the edit tools of other agents
    for: [commit, test]
    if: commits and coalesce(is_test or was_test[-1], false)   # Otherwise `requires`, above, has reported this commit.
    must: (is_test or latest_was_test[true]) and not edits_source
    message: A source file was changed after the last test, and then committed
    help: make the agent repeat the test before the commit
  latest-test-passed:
    for: commit
    if: coalesce(was_test[-1], false)
    requires: {state: test, latest: true}
  readable-script:   # Where the log has the calls that a script made, those are the steps.
    must: not is_script or runs('git commit') is not null
    message: The log does not show every call that this script made
    help: read the script with `tracekit show --content`; turn code mode off, or use a version that logs these calls
  readable-commit:
    if: coalesce(args like '%commit%', false) and not is_script
    must: runs('git commit') is not null
    message: Cannot tell whether this shell line commits
    help: make the agent write the line with no syntax error, and no variable as its program; `tracekit show --content` shows it
  readable-command:
    if: coalesce(args not like '%commit%', false) and not is_script
    must: runs('git commit') is not null
    severity: warning
    message: Cannot tell what this shell line runs
    help: make the agent write the line with no syntax error, and no variable as its program; `tracekit show --content` shows it
