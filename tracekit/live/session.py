"""Letting steps through or refusing them, one at a time, and writing the record and the spans."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from threading import Lock
from time import time_ns
from typing import TYPE_CHECKING

from tracekit.checks.rule import Moment
from tracekit.errors import TracekitError
from tracekit.facts.step import RunStep
from tracekit.live.allowed import allowed_states, may_call
from tracekit.live.finding import Finding, Refused, unsettled, unwritten
from tracekit.live.monitor import Verdict
from tracekit.live.record import Kind, LineWriter, Record
from tracekit.live.recording import Json
from tracekit.live.replay import replay
from tracekit.live.run import Call, LiveRun
from tracekit.live.spans import Spans, has_provider
from tracekit.live.tools import is_pause
from tracekit.rules.machine import Machine
from tracekit.wording import listing

if TYPE_CHECKING:
    from tracekit.live.snapshots import Snapshots

_GAP = 2  # Nanoseconds between times. The one between is kept for a move's end, and for settling a lost step.
_UNNAMED = "\0"  # Stands for the tools that a policy says nothing of.


class GuardSession:
    def __init__(self, rules: Machine, name: str, record: LineWriter | None, enforce: bool) -> None:
        self.rules, self.name = rules, name
        self._record, self._enforce = record, enforce
        self._lock = Lock()
        self._run: LiveRun | None = None
        self._time = self._id = self._exported = 0
        self._finished = False
        self._lost: list[Call] = []
        self._waiting: dict[int, None] = {}
        """The open steps whose bodies have stopped: they are paused, or were cancelled and may have taken effect."""
        self._unwritten: Finding | None = None
        self.spans: Spans | None = None

    def _locked(self) -> contextlib.AbstractContextManager[object]:
        return self._lock

    @cached_property
    def _snapshots(self) -> "Snapshots":
        from tracekit.live.snapshots import Snapshots

        return Snapshots(self.rules)

    def _now(self) -> int:
        now = time_ns()
        self._time = now = now if now > self._time + _GAP else self._time + _GAP
        return now

    def _started(self, now: int) -> LiveRun:
        """A run's time counts from its first line."""
        self._run = LiveRun(self.rules, self.name, now)
        return self._run

    def begin(self, call: Call, data: Mapping[str, Json], around: int | None = None) -> None:
        """Raises Refused, and then the run is where it was."""
        with self._locked():
            self._require_unfinished()
            call.began = now = self._now()
            run = self._run or self._started(now)
            if self.spans is None and has_provider():
                self.spans = Spans(str(self.rules.name), self.name)
            if self._waiting and (paused := self._paused_as(call, run.named_in(data))):
                call.id = paused.id
                self._continue(paused, now)
                return
            verdicts = run.judge(call, data, None if around is None else run.running.get(around))
            in_doubt = verdicts or self._lost or self._waiting
            if self._enforce and in_doubt and (finding := self._reason_to_refuse(run, call, verdicts)):
                raise self._refusal(run, call, finding, now)
            call.id = self._id = self._id + 1
            if self._record:
                self._write_intent(call, data, now)
            run.begin(call, verdicts, now)
            if self.spans:
                self.spans.begin(call)
                self._export_findings(run)

    def _require_unfinished(self) -> None:
        if self._finished:
            raise TracekitError(f"the run `{self.name}` has finished; make a new Guard for each run")

    def check(self, call: Call, data: Mapping[str, Json], around: int | None) -> list[Finding]:
        with self._trial() as (run, call.began):
            self._require_unfinished()
            if self._paused_as(call, run.named_in(data)):
                return []
            verdicts = run.judge(call, data, None if around is None else run.running.get(around))
            lost = self._blocked().get(call.state) if call.instance else None
            findings = [unsettled(self.name, lost, "error") if lost else None, *map(run.finding, verdicts)]
            return sorted(dict.fromkeys(filter(None, findings)), key=lambda finding: finding.severity != "error")

    def message(self, role: str, text: str, is_recorded: bool) -> None:
        with self._locked():
            self._require_unfinished()
            now = self._now()
            (run := self._run or self._started(now)).message(role, text)
            if is_recorded:
                self._write("message", now, {"role": role, "text": text})
            if self.spans:
                self._export_findings(run)

    def end(
        self, call_id: int, failed: bool, data: Mapping[str, Json], tokens: float | None, cost: float | None
    ) -> None:
        with self._locked():
            self._end(call_id, failed, data, tokens, cost)

    def end_called(
        self, caller_id: str, failed: bool, data: Mapping[str, Json], tokens: float | None, cost: float | None
    ) -> None:
        with self._locked():
            if (call := next((each for each in self._running() if each.caller_id == caller_id), None)) is None:
                cause = f"no step with the id `{caller_id}` is running in the run `{self.name}`"
                raise TracekitError(f"{cause}; see `guard.running`")
            self._end(call.id, failed, data, tokens, cost)

    def abandon_called(self, caller_id: str) -> bool:
        """Fail a step whose end nobody will learn. A once-only one stays running, and then this returns True."""
        with self._locked():
            call = next((each for each in self._running() if each.caller_id == caller_id), None)
            if call and not is_once_only(call):
                self._end(call.id, True, {}, None, None)
            return bool(call and is_once_only(call))

    def position(self, actor: str | None) -> tuple[RunStep | None, list[str]]:
        """The run's latest step, and what this actor may do next."""
        with self._trial() as (run, now):
            return next(run.instances())[1].previous, self._allowed(run, now, actor)

    def _running(self) -> list[Call]:
        return list(self._run.running.values()) if self._run and not self._finished else []

    def running(self) -> list[str]:
        with self._locked():
            return [call.caller_id for call in self._running() if call.caller_id is not None]

    def owed(self) -> list[Finding]:
        with self._trial() as (run, now):
            ended = self._snapshots.copy(run)
            if not self._finished:
                ended.finish(now)
            return ended.findings[len(run.findings) :]

    def _end(
        self, call_id: int, failed: bool, data: Mapping[str, Json], tokens: float | None, cost: float | None
    ) -> None:
        if not self._run or call_id not in self._run.running:
            return  # Another process has settled it.
        run, call, now = self._run, self._run.running[call_id], self._now()
        self._waiting.pop(call_id, None)
        call.paused = False
        call.failed, call.tokens, call.cost = failed, tokens, cost
        if self._record:
            keys = {"node": call.name, "step_id": call_id, **data, "tokens": tokens, "cost": cost}
            self._write("node.failed" if failed else "node.completed", now, keys)
        if not self._finished:
            run.end(call, now, data)
        if self.spans:
            self.spans.end(call)
            self._export_findings(run)

    def keeps_open(self, call_id: int, kind: type[BaseException]) -> bool:
        """Whether this exception leaves the step waiting, where any other would fail it."""
        with self._locked():
            if (call := self._run.running.get(call_id) if self._run else None) is None:
                return False
            if is_pause(kind):
                call.paused = True
                self._write("interrupt.raised", self._now(), {"node": call.name, "step_id": call_id})
            # A cancellation comes from outside, and the request that the body sent may still go through.
            elif issubclass(kind, Exception) or not (self._enforce and is_once_only(call)):
                return False
            self._waiting[call_id], call.cancelled = None, not call.paused
            return True

    def _stopped(self) -> list[Call]:
        return [self._run.running[each] for each in self._waiting] if self._run else []

    def _paused(self) -> list[Call]:
        return [call for call in self._stopped() if call.paused]

    def _in_doubt(self) -> list[Call]:
        return [*self._lost, *(call for call in self._stopped() if not call.paused)]

    def _paused_as(self, call: Call, given: Mapping[str, str | None]) -> Call | None:
        """Only the same call goes on unjudged: one with other values could break a rule that the first kept."""
        own = call.name, call.actor, call.event, given
        same = (each for each in self._paused() if (each.name, each.actor, each.event, each.given or {}) == own)
        return None if call.lasts_on else next(same, None)

    def _continue(self, call: Call, now: int) -> None:
        if self._record:
            self._write_ahead("step.resumed", call, now, {"node": call.name, "step_id": call.id})
        call.paused = False
        del self._waiting[call.id]
        if self.spans:
            self.spans.begin(call)

    def finish(self, limit: str | None = None) -> None:
        with self._locked():
            if self._finished:
                return
            self._finished, now = True, self._now()
            run = self._run or self._started(now)
            run.finish(now, limit)
            self._write("workflow.completed", now, {"limit": limit})
            if isinstance(self._record, Record):
                self._record.release()
            if self.spans:
                self._export_findings(run)
                self.spans.finish(self._stopped())

    def findings(self) -> list[Finding]:
        with self._locked():
            lost = [unsettled(self.name, call, "warning") for call in self._in_doubt()]
            return [*(self._run.findings if self._run else ()), *lost, *filter(None, [self._unwritten])]

    def allowed(self, actor: str | None) -> list[str]:
        with self._trial() as (run, now):
            return self._allowed(run, now, actor)

    def may_call(self, names: list[str], actor: str | None, around: int | None) -> list[bool]:
        with self._trial() as (run, now):
            holder = None if around is None else run.running.get(around)
            paused, blocked = {call.name for call in self._paused()}, self._blocked()
            return [
                not self._finished and (name in paused or may_call(run, name, now, actor, holder, blocked))
                for name in names
            ]

    @contextlib.contextmanager
    def _trial(self) -> Iterator[tuple[LiveRun, int]]:
        with self._locked():
            now = self._now()
            yield self._run or LiveRun(self.rules, self.name, now), now

    def _allowed(self, run: LiveRun, now: int, actor: str | None) -> list[str]:
        if self._finished:
            return []
        paused = [call.state for call in self._paused() if call.instance]
        return list(dict.fromkeys([*paused, *allowed_states(run, now, actor, self._blocked())]))

    def resume(self) -> None:
        """A step that never ended is written as failed, at the time of the run's last line."""
        self._replay()
        assert self._run
        self._waiting = {call.id: None for call in self._run.running.values() if call.paused}
        if cut_off := [call for call in self._run.running.values() if not call.paused]:
            for call in cut_off:
                self._time += _GAP
                self._write_now("node.failed", self._time, {"node": call.name, "step_id": call.id, "lost": True})
            self._replay()

    def unsettled(self) -> list[str]:
        with self._locked():
            return [call.name for call in self._in_doubt()]

    def settle(self, name: str, succeeded: bool, data: Mapping[str, Json]) -> None:
        with self._locked():
            calls = self._to_settle()
            if (call := next((each for each in calls if name in (each.name, each.state)), None)) is None:
                names = [each.name for each in calls]
                fix = f"choose from {listing(names, 'or')}" if names else "see `guard.unsettled`"
                raise TracekitError(f"no step of `{name}` was cut off in the run `{self.name}`; {fix}")
            if call not in self._lost:
                self._end(call.id, not succeeded, data, None, None)
                return
            keys = {"node": call.name, "step_id": call.id, **data}
            self._write_now("node.completed" if succeeded else "node.failed", call.ended + 1, keys)
            self._replay()

    def _to_settle(self) -> list[Call]:
        return [*self._in_doubt(), *self._paused()]

    def _replay(self) -> None:
        assert isinstance(self._record, Record)
        self._run, last_time, last_id, self._lost = replay(self.rules, self._record, self.name)
        self._time, self._id, self._exported = (
            max(self._time, last_time),
            max(self._id, last_id),
            len(self._run.findings),
        )

    def _blocked(self) -> dict[str, Call]:
        """The once-only states that a lost step may have done."""
        return {call.state: call for call in self._in_doubt() if is_once_only(call)}

    def _reason_to_refuse(self, run: LiveRun, call: Call, verdicts: list[Verdict]) -> Finding | None:
        lost = self._blocked().get(call.state) if call.instance else None
        return unsettled(self.name, lost, "error") if lost else run.first_error(verdicts)

    def _refusal(self, run: LiveRun, call: Call, finding: Finding, now: int) -> Refused:
        keys = {"node": call.name, "actor": call.actor, "refused_by": finding.check, "message": finding.message}
        self._write("step.refused", now, keys)
        if self.spans:
            self.spans.add_finding(finding, refused=call.name)
        others = self.rules.is_policy and may_call(run, _UNNAMED, now, call.actor, call.holder, self._blocked())
        return Refused(finding, self._allowed(run, now, call.actor), others)

    def _write_intent(self, call: Call, data: Mapping[str, Json], now: int) -> None:
        kind: Kind = "tool.called" if call.is_tool else "state.entered" if call.lasts_on else "node.started"
        names = {"node": call.holder.name, "tool": call.name} if call.is_tool and call.holder else {"node": call.name}
        keys = {
            **names,
            "step_id": call.id,
            "call_id": call.caller_id,
            "actor": call.actor,
            "event": call.event,
            **data,
        }
        self._write_ahead(kind, call, now, keys)

    def _write_ahead(self, kind: Kind, call: Call, now: int, keys: Mapping[str, object]) -> None:
        assert self._record
        try:
            self._record.write(kind, now, keys, sync=is_once_only(call), retry=not self._enforce)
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
            self._record.write(kind, at, keys, sync=True, retry=False)
        except OSError as error:
            finding = unwritten(self.name, self._record.shown, error)
            raise TracekitError(f"{finding.message}; {finding.help}") from None

    def _export_findings(self, run: LiveRun) -> None:
        assert self.spans
        for finding in run.findings[self._exported :]:
            self.spans.add_finding(finding)
        self._exported = len(run.findings)


def is_once_only(call: Call) -> bool:
    return any(rule.irreversible for rule in call.rules_at(Moment.END))
