"""A run, rebuilt from its record."""

from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.live.record import Record
from tracekit.live.run import Call, LiveRun
from tracekit.rules.machine import Machine


class Replayed(NamedTuple):
    run: LiveRun
    last_time: int
    last_id: int
    lost: list[Call]
    """The steps that a crash cut off, and that nobody has settled. They count as failed."""


def replay(rules: Machine, record: Record, name: str) -> Replayed:
    if not (lines := record.lines()):
        raise TracekitError(f"{record.shown}: no run is called `{name}`; check the id, or start the run with Guard()")
    run, lost = LiveRun(rules, name, lines[0].time), []
    last_end = {line.step_id: line for line in lines if line.type in ("node.completed", "node.failed")}
    holders: dict[str, Call] = {}
    seen: set[int] = set()
    for line in lines:
        if line.type in ("node.started", "tool.called", "state.entered"):
            if line.step_id in seen:
                raise TracekitError(
                    f"{record.shown}: two guards have recorded a run called `{name}`; give each run an id of its own"
                )
            seen.add(line.step_id)
            call = Call(line.tool or line.node, line.time)
            call.id, call.actor, call.event = line.step_id, line.actor, line.event
            call.lasts_on, call.is_tool = line.type == "state.entered", line.type == "tool.called"
            around = holders.get(line.node) if call.is_tool else None
            run.begin(call, run.judge(call, {"args": line.args, "data": line.data}, around), line.time)
            if not call.is_tool:
                holders[call.name] = call
        elif line.type == "message":
            run.message(line.role, line.text)
        elif line.type in ("interrupt.raised", "step.resumed") and line.step_id in run.running:
            run.running[line.step_id].paused = line.type == "interrupt.raised"
        elif line.type in ("node.completed", "node.failed") and line is last_end[line.step_id]:
            if (ending := run.running.get(line.step_id)) is None:
                raise TracekitError(
                    f"{record.shown}: step {line.step_id} of `{name}` has an end and no start; restore the lost line"
                )
            ending.paused = False
            ending.failed, ending.tokens, ending.cost = line.type == "node.failed", line.tokens, line.cost
            run.end(ending, line.time, {"result": line.result})
            lost += [ending] * line.lost
    return Replayed(run, lines[-1].time, max(line.step_id for line in lines), lost)
