"""Each condition of a rule file, with the steps at which it is read and the values that it reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracekit.conditions.condition import Condition
from tracekit.conditions.names import REMEMBERED, is_of, reference
from tracekit.rules.keys import ANYWHERE
from tracekit.rules.machine import Machine
from tracekit.rules.paths import paths_of


class Reading(NamedTuple):
    condition: Condition
    states: Sequence[str]
    rule_name: str | None = None

    def paths(self, rules: Machine) -> set[str]:
        """Its own, and those of what it takes from `remember`."""
        memories = (each for name, each in rules.keys.remember.items() if REMEMBERED + name in self.condition.names)
        conditions = [self.condition, *(part for each in memories for part in (each.value, *each.by))]
        return {path for condition in conditions for path in paths_of(condition, rules)}


def readings(rules: Machine) -> Iterator[Reading]:
    keys = rules.keys
    for state, entry in keys.states.items():
        yield from (Reading(each, [ANYWHERE if each is entry.match else state]) for each in entry.find(Condition))
    yield from (Reading(move.when, [move.to]) for move in rules.all_moves if move.when)
    for name, rule in keys.rules.items():
        yield from (Reading(each, rule.states or [ANYWHERE], str(name)) for each in rule.find(Condition))
    for memory in keys.remember.values():
        yield from (Reading(each, memory.states) for each in memory.find(Condition))


def result_readers(rules: Machine) -> dict[str, list[str]]:
    """For each STATE of a `STATE.result`, the states at which it is read with no look at `STATE.args`."""
    found: dict[str, list[str]] = {}
    for condition, states, _ in readings(rules):
        sources = [reference(name, rules.states) for name in condition.names]
        for state in dict.fromkeys(each.state for each in sources if each.state):
            paths = [each.state_path or "" for each in sources if each.state == state]
            if is_of("result", paths) and not is_of("args", paths):
                found.setdefault(state, []).extend(states)
    return found
