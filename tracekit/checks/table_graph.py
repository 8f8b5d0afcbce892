"""Every legal move of a table, as one graph."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from tracekit.rules.graphs import search
from tracekit.rules.keys import ANYWHERE, Move
from tracekit.rules.machine import Machine


class Junction(Struct, frozen=True):
    """A point that is no state. Ways into a group, a pattern or `"*"` meet in one, which keeps the edges few."""

    role: Literal["start", "escape", "into"]
    name: str = ""


Point = str | Junction
START: Point = Junction("start")
_ESCAPE = Junction("escape")


class TableEdge(Struct, frozen=True):
    source: Point
    target: Point
    kind: Literal["move", "on_error", "escape", "inside", "link"]
    """`inside` stays in a group, and `link` goes on from a junction."""
    move: Move | None = None


class TableGraph:
    def __init__(self, rules: Machine) -> None:
        self.rules = rules
        self.fitting: dict[str, list[str]] = defaultdict(list)
        """The declared states that a name, pattern or group stands for."""
        for state in rules.states:
            for name in rules.profile(state).names:
                self.fitting[name].append(state)
        self._order = {state: number for number, state in enumerate(rules.states)}
        self.leaving: dict[Point, list[TableEdge]] = defaultdict(list)
        self.entering: dict[Point, list[TableEdge]] = defaultdict(list)
        for edge in self._edges():
            self.leaving[edge.source].append(edge)
            self.entering[edge.target].append(edge)
        self.reached: dict[Point, Point | None] = search([START], self.after)

    def after(self, point: Point) -> list[Point]:
        return [edge.target for edge in self.leaving[point]]

    def before(self, point: Point) -> list[Point]:
        return [edge.source for edge in self.entering[point]]

    def states(self, points: Iterable[Point]) -> list[str]:
        """The states among the points, in the order of the file."""
        return sorted((point for point in points if isinstance(point, str)), key=self._order.__getitem__)

    def is_failure(self, point: Point) -> bool:
        return isinstance(point, str) and self.rules.profile(point).failure

    def _into(self, name: str) -> Point:
        return str(name) if self.fitting[name] == [name] else Junction("into", str(name))

    def _edges(self) -> Iterator[TableEdge]:
        rules = self.rules
        for name, states in self.fitting.items():
            if states != [name]:
                yield from (TableEdge(Junction("into", name), state, "link") for state in states)
        yield from (TableEdge(START, self._into(name), "link") for name in rules.initial)
        yield TableEdge(START, _ESCAPE, "link")
        yield from (TableEdge(_ESCAPE, self._into(move.to), "link", move) for move in rules.escapes)
        for state in rules.states:
            profile = rules.profile(state)
            yield from (TableEdge(state, self._into(group), "inside") for group in profile.groups)
            for move in profile.moves:
                inside = move.to != ANYWHERE and rules.is_any(move.to, profile.groups)
                yield TableEdge(state, self._into(move.to), "inside" if inside else "move", move)
            # Going back to itself after a failure is a retry, which every state may do.
            yield from (TableEdge(state, self._into(name), "on_error") for name in profile.on_error if name != state)
            if profile.moves or rules.owes(state):
                yield TableEdge(state, _ESCAPE, "escape")
