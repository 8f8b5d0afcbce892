"""Letting steps through or refusing them, one at a time, with the record and the spans that tell of it."""

import contextlib
from collections.abc import Iterator, Mapping
from threading import Lock
from time import time_ns

from tracekit.errors import TracekitError
from tracekit.live.finding import Finding, Refused, unsettled, unwritten
from tracekit.live.record import Kind, Record
from tracekit.live.replay import replay
from tracekit.live.run import Call, Run
from tracekit.live.spans import Spans, has_provider
from tracekit.live.step import Verdict
from tracekit.live.trials import allowed_states, may_call
from tracekit.live.values import Json
from tracekit.rules.machine import Machine
from tracekit.wording import listing

_GAP = 2  # Nanoseconds between times. The one between is kept for a move's end, and for settling a lost step.


class Keeper:
    def __init__(self, rules: Machine, name: str, record: Record | None, enforce: bool) -> None:
        self.rules, self.name = rules, name
        self._record, self._enforce = record, enforce
        self._lock = Lock()
        self._run: Run | None = None
        self._time = self._id = self._told = 0
        self._finished = False
        self._lost: list[Call] = []
        self._unwritten: Finding | None = None
        self.spans: Spans | None = None

    def _now(self) -> int:
        now = time_ns()
        self._time = now = now if now > self._time + _GAP else self._time + _GAP
        return now

    def _started(self, now: int) -> Run:
        """A run's time counts from its first line."""
        self._run = Run(self.rules, self.name, now)
        return self._run

    def begin(self, call: Call, data: Mapping[str, Json], around: int | None = None) -> None:
        """Raises Refused, and then the run is where it was."""
        with self._lock:
            if self._finished:
                raise TracekitError(f"the run `{self.name}` has finished; make a new Guard for each run")
            call.began = now = self._now()
            run = self._run or self._started(now)
            if self.spans is None and has_provider():
                self.spans = Spans(str(self.rules.name), self.name)
            verdicts = run.judge(call, data, None if around is None else run.running.get(around))
            if self._enforce and (verdicts or self._lost) and (finding := self._objection(run, call, verdicts)):
                raise self._refusal(run, call, finding, now)
            call.id = self._id = self._id + 1
            if self._record:
                self._write_intent(run, call, data, now)
            run.begin(call, verdicts, now)
            if self.spans:
                self.spans.begin(call)
                self._tell(run)

    def end(
        self, call_id: int, failed: bool, data: Mapping[str, Json], tokens: float | None, cost: float | None
    ) -> None:
        with self._lock:
            assert self._run
            run, call, now = self._run, self._run.running[call_id], self._now()
            call.failed, call.tokens, call.cost = failed, tokens, cost
            if self._record:
                keys = {"node": call.name, "step_id": call_id, **data, "tokens": tokens, "cost": cost}
                self._write("node.failed" if failed else "node.completed", now, keys)
            if not self._finished:
                run.end(call, now, data)
            if self.spans:
                self.spans.end(call)
                self._tell(run)

    def finish(self) -> None:
        with self._lock:
            if self._finished:
                return
            self._finished, now = True, self._now()
            run = self._run or self._started(now)
            run.finish(now)
            self._write("workflow.completed", now, {})
            if self.spans:
                self._tell(run)
                self.spans.finish()

    def findings(self) -> list[Finding]:
        with self._lock:
            lost = [unsettled(self.name, call, "warning") for call in self._lost]
            return [*(self._run.findings if self._run else ()), *lost, *filter(None, [self._unwritten])]

    def allowed(self, actor: str | None) -> list[str]:
        with self._trial() as (run, now):
            return self._allowed(run, now, actor)

    def may_call(self, names: list[str], actor: str | None, around: int | None) -> list[bool]:
        with self._trial() as (run, now):
            holder = None if around is None else run.running.get(around)
            return [not self._finished and may_call(run, name, now, actor, holder, self._blocked()) for name in names]

    @contextlib.contextmanager
    def _trial(self) -> Iterator[tuple[Run, int]]:
        with self._lock:
            now = self._now()
            yield self._run or Run(self.rules, self.name, now), now

    def _allowed(self, run: Run, now: int, actor: str | None) -> list[str]:
        return [] if self._finished else allowed_states(run, now, actor, self._blocked())

    def resume(self) -> None:
        """A step that never ended is written as failed, at the time of the run's last line."""
        self._replay()
        assert self._run
        if self._run.running:
            for call in self._run.running.values():
                self._time += _GAP
                self._write_now("node.failed", self._time, {"node": call.name, "step_id": call.id, "lost": True})
            self._replay()

    def unsettled(self) -> list[str]:
        return [call.name for call in self._lost]

    def settle(self, name: str, succeeded: bool, data: Mapping[str, Json]) -> None:
        with self._lock:
            if (call := next((each for each in self._lost if name in (each.name, each.state)), None)) is None:
                fix = f"choose from {listing(self.unsettled(), 'or')}" if self._lost else "see `guard.unsettled`"
                raise TracekitError(f"no step of `{name}` was cut off in the run `{self.name}`; {fix}")
            keys = {"node": call.name, "step_id": call.id, **data}
            self._write_now("node.completed" if succeeded else "node.failed", call.ended + 1, keys)
            self._replay()

    def _replay(self) -> None:
        assert self._record
        self._run, last_time, last_id, self._lost = replay(self.rules, self._record, self.name)
        self._time, self._id, self._told = max(self._time, last_time), max(self._id, last_id), len(self._run.findings)

    def _blocked(self) -> dict[str, Call]:
        """The once-only states that a lost step may have done."""
        return {call.state: call for call in self._lost if _is_once_only(call)}

    def _objection(self, run: Run, call: Call, verdicts: list[Verdict]) -> Finding | None:
        lost = self._blocked().get(call.state) if call.course else None
        return unsettled(self.name, lost, "error") if lost else run.first_error(verdicts)

    def _refusal(self, run: Run, call: Call, finding: Finding, now: int) -> Refused:
        keys = {"node": call.name, "actor": call.actor, "refused_by": finding.check, "message": finding.message}
        self._write("step.refused", now, keys)
        if self.spans:
            self.spans.remark(finding, refused=call.name)
        return Refused(finding, self._allowed(run, now, call.actor))

    def _write_intent(self, run: Run, call: Call, data: Mapping[str, Json], now: int) -> None:
        assert self._record
        kind: Kind = "tool.called" if call.is_tool else "state.entered" if call.lasts_on else "node.started"
        names = {"node": call.holder.name, "tool": call.name} if call.is_tool and call.holder else {"node": call.name}
        keys = {**names, "step_id": call.id, "actor": call.actor, "event": call.event, **data}
        try:
            self._record.write(kind, now, keys, sync=_is_once_only(call), owe=not self._enforce)
            self._unwritten = None
        except OSError as error:
            self._unwritten = unwritten(self.name, self._record.shown, error)
            if self._enforce:
                raise Refused(self._unwritten, []) from error

    def _write(self, kind: Kind, now: int, keys: Mapping[str, object]) -> None:
        """What has happened cannot be refused. Its line is tried again with the next, which can be."""
        if self._record:
            try:
                self._record.write(kind, now, keys)
                self._unwritten = None
            except OSError as error:
                self._unwritten = unwritten(self.name, self._record.shown, error)

    def _write_now(self, kind: Kind, at: int, keys: Mapping[str, object]) -> None:
        assert self._record
        try:
            self._record.write(kind, at, keys, sync=True, owe=False)
        except OSError as error:
            finding = unwritten(self.name, self._record.shown, error)
            raise TracekitError(f"{finding.message}; {finding.help}") from None

    def _tell(self, run: Run) -> None:
        assert self.spans
        for finding in run.findings[self._told :]:
            self.spans.remark(finding)
        self._told = len(run.findings)


def _is_once_only(call: Call) -> bool:
    entries = call.course.rules.profile(call.state).entries.values() if call.course else ()
    return any(entry.once_per for entry in entries)
