"""Checking two inputs at the same level, so that they can be compared."""

from collections.abc import Callable

from tracekit.errors import TracekitError
from tracekit.results.results import Results
from tracekit.rulefiles.derived import with_trace
from tracekit.rules.machine import Machine

# Events name their own states, so they can be compared with spans at any level.
_EVENTS = "events"
Check = Callable[[str, list[Machine]], Results]


def both_sides(check: Check, old_traces: str, new_traces: str, machines: list[Machine]) -> tuple[Results, Results]:
    """NEW is read at the level that was chosen for OLD."""
    old = _side("OLD", check, old_traces, machines)
    pinned = [
        rules if rules.trace.level or layer.level == _EVENTS else with_trace(rules, {"level": layer.level})
        for rules, layer in zip(machines, old.layers, strict=True)
    ]
    new = _side("NEW", check, new_traces, pinned)
    for before, after in zip(old.layers, new.layers, strict=True):
        if before.level != after.level and _EVENTS not in (before.level, after.level):
            cause = f"OLD is at level {before.level} and NEW at level {after.level}"
            raise TracekitError(f"{cause}; choose one that both have with --level, or convert both at the same level")
    return old, new


def _side(side: str, check: Check, traces: str, machines: list[Machine]) -> Results:
    try:
        results = check(traces, machines)
    except TracekitError as error:
        raise TracekitError(*(f"{side}: {problem}" for problem in error.args)) from None
    if not results.main.step_count:
        cause = f"{side}: no run of {traces} has a step at level {results.main.level}"
        raise TracekitError(f"{cause}; choose a level that both sides have with --level")
    return results
