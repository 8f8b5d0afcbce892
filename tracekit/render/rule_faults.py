"""Faults in the rules, as a compiler gives them and as JSON."""

import json

from tracekit.checks.soundness import TableFault
from tracekit.render.style import Style, diagnostic
from tracekit.rules.machine import Machine
from tracekit.wording import count, listing

_MAX_BLOCKS = 50


def faults_text(faults: list[TableFault], machines: list[Machine], style: Style) -> str:
    errors_first = sorted(faults, key=lambda fault: fault.severity != "error")
    blocks = []
    for fault in errors_first[:_MAX_BLOCKS]:
        notes = fault.breach.rule, f"help: {fault.breach.help}"
        blocks.append(diagnostic(style, fault.severity, fault.check, fault.breach.message, str(fault.place), *notes))
    if len(faults) > _MAX_BLOCKS:
        blocks.append(f"... and {len(faults) - _MAX_BLOCKS:,} more; --format json lists them all")
    errors = sum(fault.severity == "error" for fault in faults)
    family = dict.fromkeys(_named(rules) for machine in machines for rules in machine.family)
    verdict = f"Checked {listing(family, 'and')}: {count(errors, 'error')}"
    if len(faults) > errors:
        verdict += f", {count(len(faults) - errors, 'warning')}"
    return "\n\n".join([*blocks, style(verdict, "error" if errors else "good")])


def faults_json(faults: list[TableFault]) -> str:
    findings = [
        {
            "check": fault.check,
            "severity": fault.severity,
            "state": fault.state,
            "message": fault.breach.message,
            "help": fault.breach.help,
            "path": fault.path or None,
            **fault.place._asdict(),
        }
        for fault in faults
    ]
    return json.dumps({"findings": findings}, indent=2)


def _named(rules: Machine) -> str:
    return f"{rules.name} ({'a policy' if rules.is_policy else count(len(rules.states), 'state')})"
