"""What a hook does at each event."""

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tracekit.errors import TracekitError
from tracekit.live.finding import Finding, Refused
from tracekit.live.run import Call
from tracekit.rules.machine import Machine
from tracekit.servers.hooks import advice
from tracekit.servers.hooks.events import HookEvent, event_in
from tracekit.servers.hooks.protocol import AgentProtocol, EventKind, HookReply
from tracekit.servers.hooks.rulesets import RuleSet
from tracekit.servers.hooks.session import HookSession, Notes
from tracekit.store import Store
from tracekit.wording import listing

MOST_REFUSED_STOPS = 3
_ENDED_IDS = 32
_Decision = Mapping[str, object] | None


@lru_cache(maxsize=32)
def _session(rules: Machine, run: str, store: str) -> HookSession:
    return HookSession(rules, run, Store(store), enforce=True)


@dataclass(frozen=True)
class Hook:
    agent: AgentProtocol
    rules: RuleSet
    store: str | None = None
    observes: bool = False

    def reply(self, data: bytes) -> HookReply:
        decision = None
        if event := event_in(data, self.agent):
            with self._held(event.session) as (session, notes):
                decision = self._decide(event, session, notes)
        return HookReply(json.dumps(decision) if decision else self.agent.no_decision)

    def settle(self, run: str, call_id: str, succeeded: bool) -> None:
        with self._held(run) as (session, _):
            if not (calls := session.open_calls(call_id)):
                ids = [str(call.caller_id) for call in session.open_calls()]
                fix = f"choose from {listing(ids, 'or')}" if ids else "check the session's id, --rules and --store"
                raise TracekitError(f"no call `{call_id}` is open in the session `{run}`; {fix}")
            session.end(calls[0].id, not succeeded, {}, None, None)

    @contextlib.contextmanager
    def _held(self, run: str) -> Iterator[tuple[HookSession, Notes]]:
        """If a hook with other rules keeps this session in the same store, these rules get a run of their own."""
        store = self.store_path()
        for name in (run, f"{run}+{self.rules.label}"):
            session = _session(self.rules.machine, name, store)
            with session.held() as notes:
                notes.rules = notes.rules or self.rules.label
                if notes.rules == self.rules.label or name != run:
                    yield session, notes
                    return

    def _decide(self, event: HookEvent, session: HookSession, notes: Notes) -> _Decision:
        match event.kind:
            case _ if event.text("tool_name") in self.agent.script_tools:
                pass
            case EventKind.CALL:
                # From here on, a late end would be recorded after steps that really began later.
                notes.ended, notes.abandoned = [*notes.ended, *notes.abandoned], []
                return self._call(event, session)
            case EventKind.RESULT | EventKind.FAILURE | EventKind.DENIAL:
                return self._end(event, session, notes)
            case EventKind.PROMPT:
                self._prompt(event, session, notes)
            case EventKind.ANSWER:
                self._answer(event, session)
            case EventKind.LEAVE if event.text("agent_id"):
                notes.abandoned += session.abandon(event.actor)
            case EventKind.STOP:
                return self._stop(event, session, notes)
        return None

    def _call(self, event: HookEvent, session: HookSession) -> _Decision:
        if event.has_id and session.open_calls(event.call_id):
            return None  # The hook is installed twice.
        rules, data = self.rules.machine, self.rules.kept(args=event.args)
        if self.observes:
            session.record(_step(event), data)
            return None
        errors = _errors(session.check(_step(event), data, None)) if self.rules.ever_asks else []
        needs_a_person = errors and all(map(self.rules.asks, errors))
        if needs_a_person and self.agent.ask:
            return self.agent.ask(advice.question(errors))  # If it then runs, its end records it.
        try:
            session.begin(step := _step(event), data)
        except Refused as refused:
            if errors and not needs_a_person:  # Name a rule that nobody can waive.
                refused.finding = next(error for error in errors if not self.rules.asks(error))
            instead = advice.NEEDS_A_PERSON if needs_a_person else self._way_to_settle(refused.finding, step, session)
            running = [call.name for call in session.open_calls()]
            return self.agent.deny(advice.refusal(refused, rules, instead, running))
        return None

    def _way_to_settle(self, finding: Finding, step: Call, session: HookSession) -> str | None:
        calls = [call for call in session.open_calls() if call.state == finding.state]
        if finding.check != "duplicate-effect" or not calls:
            return None
        call = next((call for call in calls if call.given == step.given), calls[0])
        command = shlex.join([*self.command(), "--settle", session.name, str(call.caller_id)])
        return advice.in_doubt(call.state, command)

    def try_store(self) -> None:
        with Store(self.store_path()).transaction(creates=True):
            pass

    def store_path(self) -> str:
        return os.path.abspath(os.path.expanduser(self.store)) if self.store else self.rules.default_store()

    def command(self) -> list[str]:
        """It works from any folder and with any PATH. With -P, a project's own files cannot hide Python's modules."""
        store = ["--store", self.store_path()] if self.store else []
        options = ["--rules", self.rules.source, *store, *["--observe"] * self.observes]
        return [sys.executable, "-P", "-m", "tracekit", "hook", self.agent.name, *options]

    def _end(self, event: HookEvent, session: HookSession, notes: Notes) -> _Decision:
        calls, outcome = session.open_calls(event.call_id), self.agent.outcome(event.payload)
        was_denied = outcome.was_denied or event.kind is EventKind.DENIAL
        if not calls:  # The person allowed it, or it began before the hook was installed.
            if was_denied or (event.has_id and event.call_id in notes.ended):
                return None
            session.record(call := _step(event), self.rules.kept(args=event.args))
            calls = [call]
        failed = outcome.failed or event.kind is not EventKind.RESULT
        if was_denied or not outcome.is_open:
            # Of equal calls with no id, the earlier ones were most likely denied.
            session.end(calls[-1].id, failed, self.rules.kept(result=outcome.result), None, None)
            notes.ended = [*notes.ended, event.call_id][-_ENDED_IDS:]
        return self._told(outcome.warning) if outcome.warning else None

    def _told(self, text: str) -> _Decision:
        return self.agent.tell_person(text) if self.agent.tell_person else None

    def _prompt(self, event: HookEvent, session: HookSession, notes: Notes) -> None:
        text = event.text("prompt")
        # Some agents send our refusal of a stop back as the user's next message.
        if self.agent.is_from_person(event.payload) and advice.NOT_YET not in text:
            notes.refused_stops = 0
            notes.abandoned += session.abandon(event.actor)
            session.message("user", text, self.rules.reads_messages)

    def _answer(self, event: HookEvent, session: HookSession) -> None:
        if text := event.text(self.agent.answer_key):
            session.message("assistant", text, self.rules.reads_messages)

    def _stop(self, event: HookEvent, session: HookSession, notes: Notes) -> _Decision:
        notes.abandoned += session.abandon(event.actor)
        self._answer(event, session)
        if self.observes or not self.agent.may_go_on(event.payload):
            return None
        if not (owed := [each for each in _errors(session.owed()) if each.check == "missing-follow-up"]):
            notes.refused_stops = 0
            return None
        if notes.refused_stops >= MOST_REFUSED_STOPS:
            return self._told(f"tracekit let the agent stop with work undone. {owed[0].message}.")
        notes.refused_stops += 1
        return self.agent.refuse_stop(advice.unfinished(owed, self.rules.machine))


def _step(event: HookEvent) -> Call:
    call = Call(event.tool, 0)
    call.caller_id, call.actor = event.call_id, event.actor
    return call


def _errors(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]
