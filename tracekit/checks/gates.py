"""What the manual says of a `gate`. Its alarms are about all the runs together, and have no severity to set."""

GATES = {
    "max-rate": """More runs have a check's finding, or visit a state, than the gate allows.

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

A recording that stopped early would pass for lack of faults, so this gives no verdict, and exit status 2. Record more.

Example:
    gate: {min_runs: 100}
""",
}
