"""What the manual says of a `gate`, and of warnings about rules. They are about all the runs together."""

GATES = {
    "max-rate": """More runs have a finding of a check or a named rule, or visit a state, than the gate allows.

Findings within the allowance are shown and accepted. Beyond it, see those runs with `tracekit show --check CHECK` or
`--state STATE`, and fix the agent or raise the allowance. With `confidence`, a rate that may be chance is a warning.

Example:
    gate: {max_rate: {failed-run: 10%}, confidence: 95%}
""",
    "min-coverage": """The runs took too few of the table's moves.

A move that no run takes is not tested. Add cases that take the moves that `tracekit lint --coverage` lists.

Example:
    gate: {min_coverage: 80%}
""",
    "min-runs": """The traces hold fewer runs than the gate needs.

A recording that stopped early could pass only because it has few runs. So tracekit gives no verdict, and exits with
status 2. Record more runs.

Example:
    gate: {min_runs: 100}
""",
}
ADVICE = {
    "unused-rule": """A named rule judged no step, so it could not fail. This is a warning.

Its `for` may be misspelt, its `if` may never hold, or no run got that far. Fix the rule, or add runs that reach it.

Example:
    rules: {small: {for: refnud, must: args.amount <= 100}}
""",
    "unknown-path": """A condition names a path that no step has. This is a warning.

A misspelt path is always null, so the rule may never apply. Fix the spelling, or make the agent record the value.

Example:
    states: {push: {match: "args.comand like 'git push%'"}}
""",
}
