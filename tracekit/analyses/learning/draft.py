"""Learnt rules, with the evidence for each line. What is not `kept` is written as a comment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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


class LearntGroup(NamedTuple):
    members: Sequence[str]
    overlaps: bool
    complete: int
    """The visits to the group in which every member succeeded."""
    visits: int
    needs_all: bool


class LearntRetries(NamedTuple):
    runs: int
    usual: int
    most: int


class LearntState(NamedTuple):
    """A state, or a group of them."""

    name: str
    visits: int
    kept: bool = True
    moves: Sequence[LearntMove] = ()
    on_error: Sequence[LearntMove] = ()
    requires: Sequence[LearntMove] = ()
    group: LearntGroup | None = None


class Flow(NamedTuple):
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
    warnings: Mapping[str, int]
    """The checks that are only warnings, with the number of their findings."""


def is_common(count: int, total: int, min_share: float) -> bool:
    # A quotient, because 0.07 * 100 is a little more than 7.
    return count > 0 and count / total >= min_share


def is_usual(count: int, total: int, min_share: float) -> bool:
    return count * 2 > total and not is_common(total - count, total, min_share)
