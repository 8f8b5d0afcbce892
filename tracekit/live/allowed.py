"""What may come next, found by judging steps that are never taken."""

from collections.abc import Container, Iterable

from tracekit.live.instance import Course
from tracekit.live.run import Call, Run, holds
from tracekit.live.step import Verdict


def allowed_states(run: Run, now: int, actor: str | None, blocked: Container[str]) -> list[str]:
    return [
        state
        for holder, course in run.courses()
        for state in course.rules.states
        if state not in blocked and _may_enter(run, _trial(state, now, actor), state, holder, course)
    ]


def may_call(run: Run, name: str, now: int, actor: str | None, around: Call | None, blocked: Container[str]) -> bool:
    """Whether a tool is allowed by its name, or as a state that its arguments may yet `match`."""
    call = _trial(name, now, actor)
    if _passes(run, run.judge(call, {}, around)) and call.state not in blocked:
        return True
    return any(
        holds(condition, call) is None and _may_enter(run, _trial(name, now, actor), state, holder, course)
        for holder, course in run.courses()
        for state, condition in course.rules.matches.items()
        if state not in blocked
    )


def _trial(name: str, now: int, actor: str | None) -> Call:
    call = Call(name, now)
    call.trial, call.actor = True, actor
    return call


def _may_enter(run: Run, call: Call, state: str, holder: Call | None, course: Course) -> bool:
    call.state, call.holder, call.values = state, holder, run.carried
    return _passes(run, course.judge(call))


def _passes(run: Run, verdicts: Iterable[Verdict]) -> bool:
    return run.first_error(verdict for verdict in verdicts if verdict.check != "not-recorded") is None
