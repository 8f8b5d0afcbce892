"""A run, rebuilt from its lines."""

from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.live.record import Record, RecordLine
from tracekit.live.run import Call, LiveRun
from tracekit.rules.machine import Machine

STARTS, ENDS = ("node.started", "tool.called", "state.entered"), ("node.completed", "node.failed")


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
    last_end = {line.step_id: line for line in lines if line.type in ENDS}
    seen: set[int] = set()
    for line in lines:
        if line.type in STARTS:
            if line.step_id in seen:
                raise TracekitError(
                    f"{record.shown}: two guards have recorded a run called `{name}`; give each run an id of its own"
                )
            seen.add(line.step_id)
        elif line.type in ENDS:
            if line is not last_end[line.step_id]:
                continue
            if line.step_id not in run.running:
                raise TracekitError(
                    f"{record.shown}: step {line.step_id} of `{name}` has an end and no start; restore the lost line"
                )
            lost += [run.running[line.step_id]] * line.lost
        apply(run, line)
    return Replayed(run, lines[-1].time, max(line.step_id for line in lines), lost)


def apply(run: LiveRun, line: RecordLine) -> None:
    if line.type in STARTS:
        call = Call(line.tool or line.node, line.time)
        call.id, call.caller_id, call.actor, call.event = line.step_id, line.call_id, line.actor, line.event
        call.lasts_on, call.is_tool = line.type == "state.entered", line.type == "tool.called"
        around = run.latest_named.get(line.node) if call.is_tool else None
        run.begin(call, run.judge(call, {"args": line.args, "data": line.data}, around), line.time)
    elif line.type == "message":
        run.message(line.role, line.text)
    elif line.type in ("interrupt.raised", "step.resumed") and line.step_id in run.running:
        run.running[line.step_id].paused = line.type == "interrupt.raised"
    elif line.type in ENDS:
        call = run.running[line.step_id]
        call.paused = False
        call.failed, call.tokens, call.cost = line.type == "node.failed", line.tokens, line.cost
        run.end(call, line.time, {"result": line.result})
