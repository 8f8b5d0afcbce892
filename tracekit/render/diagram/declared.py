"""The states, moves and boxes that rules declare."""

from collections.abc import Iterator
from functools import cached_property

from tracekit.checks import by, max_retries, max_visits, timeout
from tracekit.model import MILLISECOND
from tracekit.render.diagram.model import Box, DiagramMove, DiagramState, Mark
from tracekit.rulefiles.importers.mermaid_text import ONLY_AFTER_FAILURE
from tracekit.rules import keys
from tracekit.rules.machine import Machine
from tracekit.wording import clipped, count, duration, listing


class Declared:
    def __init__(self, rules: Machine) -> None:
        self.rules = rules
        self._homes: dict[str, str] = {}
        self._boxed: list[str] = []
        for group, entry in rules.groups.items():
            # Boxes cannot overlap. A group that shares a member with an earlier one is drawn as its moves.
            if not any(member in self._homes or member in self._around(group) for member in entry.members):
                self._boxed.append(str(group))
                self._homes |= {member: str(group) for member in entry.members}
        self.boxes = [
            Box(name, "all_of" if rules.groups[name].all_of else "any_of", next(self._around(name), None))
            for name in self._boxed
        ]

    def state(self, name: str) -> DiagramState:
        """A declared state or pattern, or a state of a run."""
        profile = self.rules.profile(name)
        marks: tuple[Mark, ...] = ("failure",) if profile.failure else ("final",) if profile.final else ()
        home = self._homes.get(name) or next((group for group in profile.groups if group in self._boxed), None)
        return DiagramState(name, marks=marks, group=home)

    def forbids(self, name: str) -> bool:
        return any(entry.get(max_visits.KEY) == 0 for entry in self.rules.profile(name).entries.values())

    def terms(self, name: str) -> tuple[str, ...]:
        """What a state must keep to, in a few words."""
        profile = self.rules.profile(name)
        terms = ["failure"] if profile.failure and name.lower() not in ("failed", "failure") else []
        for entry in profile.entries.values():
            if (retries := entry.get(max_retries.KEY)) is not None:
                terms.append(f"at most {count(retries, 'retry', 'retries')}")
            if (visits := entry.get(max_visits.KEY)) is not None:
                terms.append(f"at most {count(visits, 'visit')}" if visits else "never")
            if (time := entry.get(timeout.KEY)) is not None:
                terms.append(f"within {duration(time / MILLISECOND)}")
            for key, value in sorted(entry.values.items(), reverse=True):
                items = value if isinstance(value, tuple) else ()
                related = (each for each in items if isinstance(each, keys.Related))
                terms += [f"{key.replace('_', ' ')} {listing(each.state, 'or', 3)}" for each in related]
            terms += [f"by {listing(actors, 'or', 3)}"] if (actors := entry.get(by.KEY)) else []
        return tuple(clipped(term, 48) for term in terms)

    @cached_property
    def moves(self) -> list[DiagramMove]:
        rules = self.rules
        moves = [DiagramMove(None, target) for name in rules.initial for target in self._ends(name)]
        for source, row in [*rules.table.items(), (keys.ANYWHERE, rules.escapes)]:
            moves += [DiagramMove(*pair, _conditions(move)) for move in row for pair in self._pairs(source, move.to)]
        for group in rules.groups:
            if group not in self._boxed:
                moves += [DiagramMove(*pair) for pair in self._pairs(group, group)]
        for name, entry in rules.keys.states.items():
            pairs = (pair for target in entry.on_error for pair in self._pairs(name, target))
            moves += [DiagramMove(*pair, (ONLY_AFTER_FAILURE,), ("recovery",)) for pair in pairs]
        moves += [DiagramMove(source, None) for name in rules.final for source in self._ends(name)]
        return list(dict.fromkeys(moves))

    def _pairs(self, source: str, target: str) -> list[tuple[str, str]]:
        sources = [str(source)] if source == keys.ANYWHERE else self._ends(source)
        return [(tail, head) for tail in sources for head in self._ends(target)]

    def _ends(self, name: str) -> list[str]:
        """What an arrow to this name is drawn to."""
        rules = self.rules
        if name in rules.groups:
            return [str(name)] if name in self._boxed else list(map(str, rules.members(name)))
        if name in rules.states:
            return [str(name)]
        return [state for state in rules.states if rules.is_any(state, [name])]

    def _around(self, name: str) -> Iterator[str]:
        home = self._homes.get(name)
        while home is not None and home != name:
            yield home
            name, home = home, self._homes.get(home)


def _conditions(move: keys.Move) -> tuple[str, ...]:
    terms = [f"{key} {listing(names, 'or', 3)}" for key, names in (("on", move.on), ("by", move.by)) if names]
    terms += ["guarded"] if move.when else []
    terms += [f"at most {count(move.max, 'time')}"] if move.max is not None else []
    return tuple(terms)
