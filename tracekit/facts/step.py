"""One step of a run, as queries see it."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from tracekit.conditions.names import OF_THE_STEP
from tracekit.model import Outcome
from tracekit.rules.frontier import Arrival
from tracekit.rules.transitions import TransitionKind
from tracekit.values import canonical

Key = tuple[str | None, ...]


class RunStep:
    """No two beginnings or ends in a run are at one time. Defaults are on the class, where they cost nothing."""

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
    repeats = False
    """`repeats: merge` makes it a part of the step before, whose number and beginning it has."""
    ended = 0
    until = 0
    """When it was seen to be over. For a step that lasts on, that is after it has `ended`."""
    paused = False
    """It is open, and waits to be called again after an interrupt."""
    failed = False
    succeeded = False
    unclear: str | None = None
    """The word for its status, if that may or may not mean success."""
    is_call = True
    """For a rule of calls: false for a step that stands in, where a run has no tool call."""
    holds = False
    """Other steps lie inside it."""
    nested = False
    """It lies inside another step."""

    arrival: Arrival
    source: str | None = None
    source_failed = False
    transition_kind = TransitionKind.LEGAL
    retried: str | None = None
    """The state that it is a retry of."""
    beside: str | None = None
    """A step that it should have waited for."""
    visits: Mapping[str, int] = {}
    """For each group that it is in, the number of the step that began this visit."""
    left_owing: Sequence[Sequence[str]] = ()
    """Each `all_of` that it leaves too early, with a member that had not succeeded."""
    was: str | None = None
    claimed: str | None = None
    """Where its event says that it came from, if the run `was` elsewhere."""
    tool: str | None = None
    """A tool that is being called inside it."""

    outcome: Outcome | None = None
    """The run's, on the last step."""
    owed: Sequence[str] | None = None
    """What its `all_of` still lacks, on the last step."""

    def __init__(self, name: str, began: int) -> None:
        self.name = name
        self.began = began

    @cached_property
    def start_time(self) -> int | None:
        """In nanoseconds. In `lint`, `began` and `ended` only give the order, and these are set apart."""
        return self.began

    @cached_property
    def end_time(self) -> int | None:
        return self.ended

    @property
    def is_retry(self) -> bool:
        return self.retried is not None

    def value(self, path: str) -> str | None:
        return getattr(self, path) if path in OF_THE_STEP else self.values.get(path)

    def key(self, paths: Sequence[str]) -> Key:
        """Two steps have the same key if their values are equal."""
        return tuple(canonical(self.value(path)) for path in paths) if paths else ()

    def visit(self, name: str | None) -> int:
        """The same for all steps of one visit, if the name is a group's."""
        return self.visits.get(name or "", self.number)
