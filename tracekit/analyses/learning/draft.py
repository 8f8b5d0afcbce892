"""Learnt rules, with the evidence for each line. What is not `kept` is written as a comment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tracekit.rules.keys import Trace


@dataclass(frozen=True)
class LearntMove:
    """A move, a start or an ending, or a prerequisite: seen `count` times, out of `total`."""

    state: str
    count: int
    total: int
    kept: bool
    why: str = ""
    """Why it is kept or left out, if its share does not say."""


@dataclass(frozen=True)
class LearntGroup:
    members: tuple[str, ...]
    overlaps: bool
    complete: int = 0
    """The visits to the group in which every member succeeded."""
    visits: int = 0
    needs_all: bool = False


@dataclass(frozen=True)
class LearntRetries:
    runs: int
    usual: int
    most: int


@dataclass(frozen=True)
class LearntState:
    """A state, or a group of them."""

    name: str
    visits: int
    kept: bool = True
    moves: Sequence[LearntMove] = ()
    on_error: Sequence[LearntMove] = ()
    requires: Sequence[LearntMove] = ()
    group: LearntGroup | None = None


@dataclass(frozen=True)
class Flow:
    states: Sequence[LearntState]
    initial: Sequence[LearntMove] = ()
    final: Sequence[LearntMove] = ()


@dataclass(frozen=True)
class Draft:
    flow: Flow
    is_policy: bool
    min_share: float
    trace: Trace
    runs: int
    steps: int
    longest: int
    """The most steps in one run."""
    retries: Mapping[str, LearntRetries]
    aliases: Mapping[str, str]
    """The name in the trace, for each state that a rule file cannot call by it."""
    warnings: Mapping[str, int] = field(default_factory=dict)
    """The checks that are only warnings, with the number of their findings."""


def is_common(count: int, total: int, min_share: float) -> bool:
    # A quotient, because 0.07 * 100 is a little more than 7.
    return count > 0 and count / total >= min_share
