"""Queries about other steps: the previous one of some states, the next one, and those that run at the same time."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from tracekit.conditions.logs import ValueLog
from tracekit.facts.query import Fold, History, Query
from tracekit.facts.step import Key, RunStep

Found = Literal["found", "none", "stale", "unknown", "expired", "untimed", "failed"]
"""It is `unknown` if the step lacks a field to compare, unless there is no step at all to compare it with."""


class _Success(Struct, frozen=True):
    ended: int
    newest: int
    """The latest beginning of this success and those that ended before it."""
    end_time: int | None
    value: str | None


class _Log(dict[Key, list[_Success]]):
    """In the order in which they ended. The key `()` has them all."""

    def latest(self, key: Key, before: float) -> _Success | None:
        found = self.get(key, ())
        place = bisect_left(found, before, key=lambda success: success.ended)
        return found[place - 1] if place else None


class _Successes(Fold[_Log, _Log]):
    def __init__(self, states: Sequence[str], same: Sequence[str] = (), surely: bool = False, path: str = "") -> None:
        """Of a step's values, only that at `path` is kept."""
        self.follows, self._same, self._surely, self._path = states, same, surely, path

    def empty(self) -> _Log:
        return _Log()

    def ended(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        for key in {(), step.key(self._same)} if step.succeeded and not (self._surely and step.unclear) else ():
            if None not in key:
                earlier = memory.setdefault(key, [])
                newest = max(step.began, earlier[-1].newest if earlier else 0)
                earlier.append(_Success(step.ended, newest, step.end_time, step.value(self._path)))

    def answer(self, step: RunStep, history: History) -> _Log:
        return self.memory(history)


class Previous(Query[Found]):
    """Whether one of the states succeeded before the step began, with the same values for the fields in `same`.

    A success is `stale` if it began before the latest success of a state in `since` had ended.
    With `surely`, a step whose status is `unclear` is no success.
    """

    def __init__(
        self, states: Sequence[str], same: Sequence[str] = (), since: Sequence[str] = (), surely: bool = False
    ) -> None:
        self.states, self.same, self.since, self.surely = states, same, since, surely
        self._successes, self._resets = _Successes(states, same, surely), _Successes(since)
        self.parts = self._successes, self._resets

    def answer(self, step: RunStep, history: History) -> Found:
        log, key = self._successes.memory(history), step.key(self.same)
        if (latest := log.latest(key, step.began)) is None:
            return "unknown" if None in key and log.latest((), step.began) else "none"
        reset = self.since and self._resets.memory(history).latest((), step.began)
        return "stale" if reset and latest.newest < reset.ended else "found"


class _LatestTries(Fold[bool, dict[Key, ValueLog]]):
    """Whether the last try with the step's key, of those that ended before it began, succeeded."""

    def __init__(self, states: Sequence[str], same: Sequence[str]) -> None:
        self.follows, self._same = states, same

    def empty(self) -> dict[Key, ValueLog]:
        return {}

    def ended(self, step: RunStep, history: History) -> None:
        tries = self.memory(history).setdefault(step.key(self._same), ValueLog())
        tries.append(step.succeeded and not step.unclear, step.ended)

    def answer(self, step: RunStep, history: History) -> bool:
        return bool(self.memory(history)[step.key(self._same)].view(step.began)[-1])


class RecentPrevious(Previous):
    """The success has `expired` if it ended more than `within` ago. With `latest`, no later try may have `failed`."""

    def __init__(
        self, states: Sequence[str], same: Sequence[str], since: Sequence[str], within: int | None, latest: bool
    ) -> None:
        super().__init__(states, same, since, surely=True)
        self._within, self._tries = within, _LatestTries(states, same) if latest else None
        self.parts = (*self.parts, *filter(None, [self._tries]))

    def answer(self, step: RunStep, history: History) -> Found:
        if (found := super().answer(step, history)) != "found":
            return found
        if self._tries and not self._tries.answer(step, history):
            return "failed"
        if self._within is None:
            return found
        success = self._successes.memory(history).latest(step.key(self.same), step.began)
        if step.start_time is None or success is None or success.end_time is None:
            return "untimed"
        return "expired" if step.start_time - success.end_time > self._within else found


class PreviousValue(Query[str | None]):
    """A value of the state's latest success that ended before the step began, or else the step's own at `fallback`."""

    def __init__(self, state: str, path: str, fallback: str | None) -> None:
        self.state, self.path, self.fallback = state, path, fallback
        self.parts = (self._successes,) = (_Successes([state], path=path),)

    def answer(self, step: RunStep, history: History) -> str | None:
        latest = self._successes.memory(history).latest((), step.began)
        theirs = latest.value if latest else None
        return step.value(self.fallback) if theirs is None and self.fallback else theirs


class Next(Query[Found]):
    """Whether a success of one of the states began after the step ended. It can be answered once the run is over."""

    def __init__(self, states: Sequence[str], same: Sequence[str] = ()) -> None:
        self.states, self.same = states, same
        self.parts = (self._successes,) = (_Successes(states, same, surely=True),)

    def answer(self, step: RunStep, history: History) -> Found:
        log, key = self._successes.memory(history), step.key(self.same)
        later = log.get(() if None in key else key)
        if not later or later[-1].newest < step.ended:
            return "none"
        return "unknown" if None in key else "found"


class UnclearStatus(Fold[str | None, list[str]]):
    """The latest `unclear` status of the states, of those that ended before the step began or, if `ever`, at all."""

    def __init__(self, states: Sequence[str], ever: bool = False) -> None:
        self.follows, self.ever = states, ever

    def empty(self) -> list[str]:
        return []

    def ended(self, step: RunStep, history: History) -> None:
        self.memory(history).extend(filter(None, [step.unclear]))

    def answer(self, step: RunStep, history: History) -> str | None:
        return next(reversed(self.memory(history)), None)


class Running(Fold[dict[RunStep, None], dict[RunStep, None]]):
    """Those of the `wanted` steps that have begun and not ended, the oldest first."""

    follows = ("*",)

    def __init__(self, wanted: Callable[[RunStep, History], bool]) -> None:
        self._wanted = wanted

    def empty(self) -> dict[RunStep, None]:
        return {}

    def began(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        if self._wanted(step, history):
            memory[step] = None

    def ended(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        memory.pop(step, None)

    def answer(self, step: RunStep, history: History) -> dict[RunStep, None]:
        return self.memory(history)
