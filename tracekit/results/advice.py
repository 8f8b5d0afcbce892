"""Signs that a rule may not do what its author meant. None of them fails a build."""

import os
from collections.abc import Iterator, Set

from tracekit.batch.privacy import WITHHELD, is_private
from tracekit.conditions.ast import Operation, variables, walk
from tracekit.conditions.condition import Condition
from tracekit.conditions.names import OF_THE_STEP, reference
from tracekit.model import Place
from tracekit.results.gate import Alarm
from tracekit.results.layer import Layer
from tracekit.rulefiles.locate import bundled
from tracekit.rules.machine import Machine
from tracekit.rules.paths import field_of
from tracekit.rules.readings import readings
from tracekit.wording import count, listing, nearest


def warnings_of(layer: Layer) -> Iterator[Alarm]:
    idle = [name for name, steps in layer.judged.items() if not steps]
    if idle and WITHHELD not in layer.findings["rule"]:  # That finding already gives the reason.
        first = next(name for rules in layer.rules.family for name in rules.keys.rules if name in idle)
        message = f"No step was judged by {listing(idle, 'or', 30)}"
        yield Alarm("unused-rule", "warning", message, "check `for` and `if`, or add runs that get there", first.place)
    for path, place in layer.unknown_paths.items():
        # Only the last key is compared, since a long shared beginning makes any two paths look alike.
        parent, dot, key = path.rpartition(".")
        siblings = (each.rpartition(".")[2] for each in layer.known_paths if each.rpartition(".")[0] == parent)
        close = nearest(key, sorted(set(siblings) - {key}))
        fix = f"did you mean `{parent}{dot}{close}`?" if close else "check the spelling, and that the agent records it"
        yield Alarm("unknown-path", "warning", f"No step has `{path}`", fix, place)


def unknown_paths(rules: Machine, paths: Set[str], states: Set[str]) -> dict[str, Place]:
    """The paths that conditions name and that are not among `paths`. A rule that no run reached proves nothing."""

    def is_visited(*names: str) -> bool:
        return any(rules.is_any(state, names) for state in states)

    def lacking(name: str) -> str | None:
        own, state, theirs = reference(name, rules.states)
        options = list(filter(None, (own, theirs)))
        if any(path in paths or path in OF_THE_STEP or is_private(path) for path in options):
            return None
        return field_of(options[0]) if options and (own or is_visited(str(state))) else None

    found: dict[str, Place] = {}
    for condition, judged, _ in readings(rules):
        missing = {name: path for name in condition.names if (path := lacking(name))} if is_visited(*judged) else {}
        spare = _with_alternatives(condition, missing.keys())
        for name, path in missing.items():
            writers = (each for each in (condition, *rules.keys.let.values()) if name in variables(each.written))
            if name not in spare and (writer := next(writers, None)) and not _is_bundled(writer.place):
                found.setdefault(path, writer.place)
    return found


def _is_bundled(place: Place) -> bool:
    """Those files are spelt right, and name the arguments of more tools than one input uses."""
    return not os.path.exists(place.file) and any(place.file == path.name for path in bundled().values())


def _with_alternatives(condition: Condition, missing: Set[str]) -> set[str]:
    """The names in a `coalesce` that has a value from another name."""
    spare: set[str] = set()
    for node in walk(condition.tree):
        is_choice = isinstance(node, Operation) and node.name == "coalesce"
        if is_choice and any(names and missing.isdisjoint(names) for names in map(variables, node.operands)):
            spare.update(variables(node))
    return spare


def entity_notes(layer: Layer) -> list[str]:
    """One for each state, about the key that differs most often."""
    notes: dict[str, str] = {}
    for (state, key), steps in sorted(layer.other_entities.items(), key=lambda each: (-each[1], each[0])):
        notes.setdefault(
            state,
            f"`{state}.result` may be about another entity at {count(steps, 'step')}: the latest {state} had another "
            f"`args.{key}`; to look up this step's, use `remember` with `by`",
        )
    return list(notes.values())
