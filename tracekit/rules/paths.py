"""The values in a run's data that rules name."""

from collections.abc import Iterable

from tracekit.conditions.condition import Condition
from tracekit.conditions.names import (
    ARGS_GAP,
    ASSISTANT_TEXTS,
    HEARD,
    LATEST,
    OF_THE_STEP,
    RESULTS,
    SAID,
    SEEN,
    USER_TEXTS,
    is_of,
    reference,
)
from tracekit.rules.machine import Machine, per_machine
from tracekit.rules.shapes import FieldPath

ATTRIBUTE = "attribute:"


@per_machine
def named_paths(machine: Machine) -> list[str]:
    """Of these rules and those nested in them."""
    return [
        path
        for path in dict.fromkeys(path for rules in machine.family for path in _paths(rules))
        if path not in OF_THE_STEP
    ]


def _paths(rules: Machine) -> Iterable[str]:
    yield from paths_beyond_errors(rules)
    yield from paths_of(rules.trace.error_when, rules) if rules.trace.error_when else ()


def paths_beyond_errors(rules: Machine) -> Iterable[str]:
    """Those that something other than `error_when` names."""
    trace = rules.trace
    if trace.run not in (None, "trace", "conversation"):
        yield own_path(str(trace.run))
    if (level := trace.level or trace.hinted_level) and level.startswith(ATTRIBUTE):
        yield own_path(level.removeprefix(ATTRIBUTE))
    for entry in (*rules.keys.states.values(), *rules.keys.rules.values()):
        yield from map(str, entry.find(FieldPath))
    for condition in (*rules.conditions, *rules.matches.values()):
        yield from paths_of(condition, rules)


def paths_of(condition: Condition, rules: Machine) -> Iterable[str]:
    for name in condition.names:
        found = reference(name, rules.states)
        yield from filter(None, (found.path, found.state_path))
        if name in (USER_TEXTS, ASSISTANT_TEXTS, SEEN):
            yield from (HEARD, SAID, *([RESULTS] if name == SEEN else []))
    if is_of("args", condition.names):
        yield ARGS_GAP


def own_path(path: str) -> str:
    """A path into the data, even where it is spelled like a part of the step itself."""
    return path + "." if path in OF_THE_STEP else path


def field_of(path: str) -> str:
    """The field that a path is read from."""
    return path.removeprefix(LATEST).removesuffix(".")
