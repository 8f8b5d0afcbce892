"""The predecessors of a step, in a run whose steps may overlap."""

from collections.abc import Callable
from typing import NamedTuple

from tracekit.rules.transitions import TransitionKind


class Predecessor(NamedTuple):
    """What matters about a step to the steps after it."""

    state: str
    failed: bool


class Arrival(NamedTuple):
    """How a step came in."""

    source: Predecessor | None
    """The predecessor that it is judged by."""
    transition_kind: TransitionKind
    succeeds: dict[Predecessor, int]
    """Its predecessors: of each kind, those up to this number."""


class Frontier:
    """The steps that have ended, less those with a successor that has ended too.

    Steps of one kind are numbered as they end and are succeeded in that order, so a few counters per kind stand for
    any number of steps.
    """

    def __init__(self) -> None:
        self._ended: dict[Predecessor, int] = {}
        self._succeeded: dict[Predecessor, int] = {}
        self._open: dict[Predecessor, int] = {}  # In the order in which they last ended.

    def copy(self) -> "Frontier":
        other = Frontier()
        other._ended, other._succeeded, other._open = dict(self._ended), dict(self._succeeded), dict(self._open)
        return other

    def approach(self, kind_from: Callable[[Predecessor | None], TransitionKind]) -> Arrival:
        """How a step would come in now."""
        source, best, leading = None, TransitionKind.ILLEGAL, {}
        for end, number in self._open.items():
            found = kind_from(end)
            if found >= best:
                source, best = end, found
            if found:
                leading[end] = number
        if source is None:
            return Arrival(None, kind_from(None), leading)
        return Arrival(source, best, leading or dict(self._open))

    def begin(self, arrival: Arrival) -> None:
        self._succeeded.update(arrival.succeeds)

    def end(self, arrival: Arrival, step: Predecessor) -> int:
        """Close the step's predecessors, and return its number among its kind."""
        for end, number in arrival.succeeds.items():
            if self._open.get(end) == number:
                del self._open[end]
        self._open.pop(step, None)
        self._open[step] = self._ended[step] = number = self._ended.get(step, 0) + 1
        return number

    def is_last(self, step: Predecessor, number: int) -> bool:
        return number > self._succeeded.get(step, 0)
