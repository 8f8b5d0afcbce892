"""A live step, and what watches it."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tracekit.checks.data import not_recorded
from tracekit.checks.registry import Breach, Check
from tracekit.conditions.names import OF_THE_STEP
from tracekit.model import Place
from tracekit.rules.frontier import Arrival, Predecessor
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind

Key = tuple[str | None, ...]


class GroupVisit:
    """One stay of a run in a group."""

    def __init__(self, first: "RunStep") -> None:
        self.first = first
        self.done: set[str] = set()
        """The names and patterns that its successful steps fit."""
        self.latest: dict[str, RunStep] = {}
        """The step of each state that began last."""


class RunStep:
    """Times are nanoseconds, and no two in a run are equal. Defaults are on the class, where they cost nothing."""

    id = 0
    state = ""
    number = 0
    actor: str | None = None
    event: str | None = None
    values: Mapping[str, str | None] = {}
    tokens: float | None = None
    cost: float | None = None

    lasts_on = False
    """It is done as it begins, and lasts until the next step."""
    trial = False
    """It is only asked about, and its own data is not known yet."""
    repeats: "RunStep | None" = None
    """The step that this one merely prolongs."""
    ended = 0
    paused = False
    """It is open, and waits to be called again after an interrupt."""
    failed = False
    succeeded = False

    entry: Arrival
    source: Predecessor | None = None
    transition_kind = TransitionKind.LEGAL
    retried: str | None = None
    stays: Mapping[str, GroupVisit] = {}
    leaves: Mapping[str, GroupVisit] = {}

    def __init__(self, name: str, began: int) -> None:
        self.name = name
        self.began = began

    def value(self, path: str) -> str | None:
        return getattr(self, path) if path in OF_THE_STEP else self.values.get(path)

    def key(self, paths: Sequence[str]) -> Key:
        return tuple(map(self.value, paths))

    def visit(self, name: str) -> int:
        """The same for all steps of one stay, if the name is a group's."""
        return self.stays[name].first.number if name in self.stays else self.number

    def enters(self, name: str) -> bool:
        return self.visit(name) == self.number


class Verdict(NamedTuple):
    check: str
    breach: Breach
    step: RunStep | None
    once: Hashable = None
    """Verdicts that share this are reported once."""
    provisional: bool = False
    """It is reason to refuse the step, but only the step's end can make it a finding."""


def names_result(paths: Iterable[str]) -> bool:
    return any(path.partition(".")[0] == "result" for path in paths)


class Monitor:
    """The facts that one rule needs of one run. It is told only of steps in the states that it `follows`."""

    follows: Collection[str] | None = None
    waits = False
    """It needs a step's result."""

    def __init__(self, rules: Machine) -> None:
        self.rules = rules

    def judge(self, step: RunStep) -> Iterable[Verdict]:
        """Changes nothing, since the step may yet be refused."""
        return ()

    def began(self, step: RunStep) -> None:
        pass

    def ended(self, step: RunStep) -> Iterable[Verdict]:
        return ()

    def lasted(self, step: RunStep, until: int) -> Iterable[Verdict]:
        return ()

    def finished(self, last: RunStep | None, length: int) -> Iterable[Verdict]:
        return ()

    def said(self, check: Check[...], step: RunStep | None, once: Hashable, *facts: object) -> Iterator[Verdict]:
        if breach := check(self.rules, *facts):
            yield Verdict(check.name, breach, step, None if once is None else (self, check.name, once))

    def lacking(
        self, step: RunStep, key: str, place: Place, names: Sequence[str], values: Key | None = None
    ) -> Iterator[Verdict]:
        return self.said(not_recorded, step, (key, id(place)), step.state, key, names, place, values)
