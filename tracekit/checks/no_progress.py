"""A cycle of up to four calls came three times in a row, with the same arguments and results.

The agent is stuck, and pays for every round. A message from the user between two calls starts the count again, and so
does a result that changes. It is reported once for each loop. A guard also refuses a call that would continue the loop.
Make the tool's result say what to do next, or give the agent a way to give up. For a tool that waits by polling, raise
`max_repeats`, or turn the check off for that state.

Example:
    extends: recommended
    search (q x, gives nothing) > search (q x, gives nothing) > search (q x, gives nothing)
"""

from collections import deque
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracekit.checks.rule import Breach, Check, Moment, Requirement, Rule, Scope, is_on
from tracekit.conditions.names import ARGS_GAP, HEARD
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.own import Matches
from tracekit.facts.query import Computed, Facts, Fold, History
from tracekit.facts.step import RunStep
from tracekit.rules.keys import State
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import RuleKey, at_least
from tracekit.values import canonical

KEY = RuleKey[int](
    State, "max_repeats", at_least(1), "For `no-progress`: how many equal cycles in a row are fine. Default: 2."
)
CHECK = Check(
    "no-progress",
    [KEY.name],
    __doc__,
    default="off",
    reads=["args", "result", ARGS_GAP, HEARD],
    needs=Requirement(["args", "result"], "the calls' arguments and results"),
)
_LONGEST, _MOST = 4, 2


class _Loop(Struct, frozen=True):
    states: Sequence[str]
    rounds: int


class _Calls:
    """One actor's latest calls since the user last spoke."""

    def __init__(self, turn: int) -> None:
        self.turn = turn
        self.latest: deque[RunStep] = deque(maxlen=_LONGEST)
        self.streaks = [0] * _LONGEST
        """For each length of a cycle, how many calls in a row were the same as the call that much earlier."""
        self.looping = 0
        """The length of the cycle that the actor is in, once that has been reported."""


def _same(path: str, one: RunStep, other: RunStep) -> bool:
    mine, theirs = one.values.get(path), other.values.get(path)
    return mine == theirs or (mine is not None and theirs is not None and canonical(mine) == canonical(theirs))


def _asks_the_same(one: RunStep, other: RunStep) -> bool:
    is_known = one.values.get("args") is not None and not one.values.get(ARGS_GAP)
    return one.name == other.name and is_known and _same("args", one, other)


def _repeats(one: RunStep, other: RunStep) -> bool:
    is_known = one.failed or one.values.get("result") is not None
    return one.failed == other.failed and is_known and _asks_the_same(one, other) and _same("result", one, other)


class _Cycles(Fold[_Loop | None, dict[str | None, _Calls]]):
    """The loop that the step completes or, with `before`, that it would go on with. Each actor has its own."""

    follows = ("*",)

    def __init__(self, machine: Machine, before: bool) -> None:
        self._machine, self._before = machine, before

    def empty(self) -> dict[str | None, _Calls]:
        return {}

    def _calls(self, step: RunStep, history: History) -> _Calls:
        turn = len(history.conversation.user.texts(int(step.values.get(HEARD) or 0)))
        calls = self.memory(history).get(step.actor)
        return calls if calls and calls.turn == turn else _Calls(turn)

    def _streaks(self, calls: _Calls, step: RunStep) -> list[int]:
        earlier = zip(calls.streaks, reversed(calls.latest), strict=False)
        streaks = [streak + 1 if _repeats(step, other) else 0 for streak, other in earlier]
        return streaks + [0] * (_LONGEST - len(streaks))

    def _loop(self, latest: Sequence[RunStep], streaks: Sequence[int]) -> _Loop | None:
        machine = self._machine
        for length, streak in enumerate(streaks, 1):
            if streak >= length:
                states = [each.state for each in latest[-length:]]
                limits = (each.get(KEY) for state in states for each in machine.profile(state).entries.values())
                is_checked = all(machine.severity(CHECK.name, "off", state=state) != "off" for state in states)
                if is_checked and streak // length >= max(filter(None, limits), default=_MOST):
                    return _Loop(states, streak // length + 1)
                if streak >= _LONGEST - length:  # Any longer cycle is this one again.
                    break
        return None

    def ended(self, step: RunStep, history: History) -> None:
        self.memory(history)[step.actor] = calls = self._calls(step, history)
        calls.streaks = self._streaks(calls, step)
        calls.latest.append(step)
        if not (calls.looping and calls.streaks[calls.looping - 1]):
            loop = any(calls.streaks) and self._loop(list(calls.latest), calls.streaks)
            calls.looping = len(loop.states) if loop else 0

    def answer(self, step: RunStep, history: History) -> _Loop | None:
        calls = self._calls(step, history)
        if self._before:
            goes_on = calls.looping and _asks_the_same(step, calls.latest[-calls.looping])
            return self._loop(list(calls.latest), calls.streaks) if goes_on else None
        if not any(streaks := self._streaks(calls, step)) or (calls.looping and streaks[calls.looping - 1]):
            return None
        return self._loop([*calls.latest, step], streaks)


class NoProgress(Rule):
    of_calls = True

    def __init__(self, machine: Machine, moment: Moment) -> None:
        super().__init__(machine, Scope(moment=moment))
        self.provisional = moment is Moment.BEGIN
        self.loop = self.ask(_Cycles(machine, before=self.provisional))
        most = min([_MOST, *(limit for _, _, limit in machine.having(KEY))])
        self.screen = Computed(lambda *signs: all(signs), CountExceeds(most, per="state"), Matches("args", ""))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if loop := step[self.loop]:
            calls = " > ".join(loop.states)
            yield Breach(
                CHECK,
                f"No progress: {calls} came {loop.rounds} times in a row with the same arguments and results",
                "make the result say what to do next; for a tool that polls, raise `max_repeats`",
                "try another way, or ask the user" if self.provisional else None,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield from (NoProgress(machine, moment) for moment in (Moment.BEGIN, Moment.END))
