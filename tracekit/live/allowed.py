"""What may come next, found by judging steps that are never taken."""

from collections.abc import Container, Iterable

from tracekit.live.instance import MachineInstance
from tracekit.live.run import Call, LiveRun, holds
from tracekit.live.step import Verdict


def allowed_states(run: LiveRun, now: int, actor: str | None, blocked: Container[str]) -> list[str]:
    return [
        state
        for holder, instance in run.instances()
        for state in instance.rules.states
        if state not in blocked and _may_enter(run, _trial(state, now, actor), state, holder, instance)
    ]


def may_call(
    run: LiveRun, name: str, now: int, actor: str | None, around: Call | None, blocked: Container[str]
) -> bool:
    """Whether a tool is allowed by its name, or as a state that its arguments may yet `match`."""
    call = _trial(name, now, actor)
    if _passes(run, run.judge(call, {}, around)) and call.state not in blocked:
        return True
    return any(
        holds(condition, call) is None and _may_enter(run, _trial(name, now, actor), state, holder, instance)
        for holder, instance in run.instances()
        for state, condition in instance.rules.matches.items()
        if state not in blocked
    )


def _trial(name: str, now: int, actor: str | None) -> Call:
    call = Call(name, now)
    call.trial, call.actor = True, actor
    return call


def _may_enter(run: LiveRun, call: Call, state: str, holder: Call | None, instance: MachineInstance) -> bool:
    call.state, call.holder, call.values = state, holder, run.carried
    return _passes(run, instance.judge(call))


def _passes(run: LiveRun, verdicts: Iterable[Verdict]) -> bool:
    return run.first_error(verdict for verdict in verdicts if verdict.check != "not-recorded") is None
