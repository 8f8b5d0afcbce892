"""What may come next, found by judging steps that are never taken."""

from collections.abc import Container, Iterable

from tracekit.live.instance import MachineInstance
from tracekit.live.monitor import Verdict
from tracekit.live.run import Call, LiveRun, holds
from tracekit.rules.transitions import candidate_moves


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
    if _passes(run, call, run.judge(call, {}, around)) and call.state not in blocked:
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
    call.state, call.instance, call.holder, call.values = state, instance, holder, run.context()
    return _passes(run, call, instance.judge(call))


def _passes(run: LiveRun, call: Call, verdicts: Iterable[Verdict]) -> bool:
    """The step has no values yet to choose a move by, so any move that it may come by will do."""
    closed = {each.rule.scope.move for each in verdicts if not each.breach.absent and run.first_error([each])}
    if not closed or None in closed or call.instance is None:
        return not closed
    return not closed.issuperset(
        candidate_moves(call.instance.rules, call.source, call.source_failed, call.state, None)
    )
