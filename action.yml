name: tracekit
description: Check AI-agent runs against the process that you declare.
branding: {icon: check-circle, color: blue}

inputs:
  traces:
    description: Files, folders or patterns, one on each line.
    required: true
  rules:
    description: Rule files or bundled names, one on each line. The default is the project's tracekit.yaml.
  baseline:
    description: A file from `tracekit lint --write-baseline`.
  coverage:
    description: With true, list the declared states and moves that no run took.
    default: "false"
  sarif:
    description: Write SARIF to this file.
  junit:
    description: Write JUnit XML to this file.
  args:
    description: More arguments of `tracekit lint`, one on each line, such as --level=tools.
  python-version:
    description: The Python that runs tracekit. The job's own is left as it is.
    default: "3.12"

outputs:
  exit-code:
    description: 0 if the runs passed, 1 if they did not, 2 if they could not be checked.
    value: ${{ steps.lint.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/tracekit-venv"
        "$PYTHON" -m venv "$venv"
        bin="$venv/bin"
        [ -d "$bin" ] || bin="$venv/Scripts"
        # By path: the published package called tracekit is another project.
        "$bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$GITHUB_ACTION_PATH"
        echo "command=$bin/tracekit" >> "$GITHUB_OUTPUT"

    - id: lint
      shell: bash
      env:
        TRACEKIT: ${{ steps.install.outputs.command }}
        TRACES: ${{ inputs.traces }}
        RULES: ${{ inputs.rules }}
        BASELINE: ${{ inputs.baseline }}
        COVERAGE: ${{ inputs.coverage }}
        SARIF: ${{ inputs.sarif }}
        JUNIT: ${{ inputs.junit }}
        ARGS: ${{ inputs.args }}
      run: |
        out=$(mktemp -d "$RUNNER_TEMP/tracekit.XXXXXX")
        args=(--format github --format "text=$out/text" --format "markdown=$out/summary")
        add() {
          while read -r line; do
            if [ -n "$line" ]; then args+=("$1$line"); fi
          done <<< "$2"
        }
        add --rules= "$RULES"
        add --baseline= "$BASELINE"
        add --format=sarif= "$SARIF"
        add --format=junit= "$JUNIT"
        case "$COVERAGE" in
          true) args+=(--coverage) ;;
          false | "") ;;
          *) echo "::error::The input coverage takes true or false."; echo "exit-code=2" >> "$GITHUB_OUTPUT"; exit 2 ;;
        esac
        add "" "$ARGS"
        args+=(--)
        add "" "$TRACES"

        code=0
        "$TRACEKIT" lint "${args[@]}" 2> "$out/notes" || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"

        # The text quotes traces, so the runner must not look for commands in it.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        cat "$out/notes"
        if [ -f "$out/text" ]; then cat "$out/text"; fi
        printf '\n::%s::\n' "$token"

        if [ -f "$out/summary" ]; then cat "$out/summary" >> "$GITHUB_STEP_SUMMARY"; fi
        if [ "$code" -gt 1 ]; then echo "::error::tracekit could not check the runs. This step's log says why."; fi
        exit "$code"
