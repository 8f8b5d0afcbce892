"""Codex's rollout files: Responses items, among events that mirror them."""

import re
from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.messages import read_message, read_user, usage_of
from tracekit.read.formats.transcripts.transcript import spans_of, start_run
from tracekit.read.items import Item
from tracekit.values import as_text, value_at

_TYPES = (b'"session_meta"', b'"response_item"', b'"turn_context"')
# An output has no flag. Its head or its metadata gives the exit code, and what a command printed must not match.
_FAILURE = re.compile(
    r"\A(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) -?[1-9]"
    r'|\A\{.*"metadata": ?\{[^{}]*"exit_code": ?-?[1-9][^{}]*\}\}\Z'
    r"|\A(?:apply_patch verification failed|failed to parse function arguments|(?:exec command|patch) rejected)"
)


def _claims(value: Json) -> bool:
    return "payload" in value.members and bytes(value.members.get("type", b"")) in _TYPES


def _read(lines: Iterator[Json]) -> Iterator[Item]:
    session = None
    for line in lines:
        payload = line.value.get("payload")
        run = payload.get("id") if line.value.get("type") == "session_meta" and isinstance(payload, dict) else None
        # A forked session repeats its parent's header right after its own.
        if session is None or (run and str(run) != session.transcript.run and session.agent.replies):
            yield from spans_of(session.transcript) if session else ()
            session = _CodexSession(str(run or ""), line)
        session.transcript.read_record("record", line, session.read)
    yield from spans_of(session.transcript) if session else ()


class _CodexSession:
    def __init__(self, run: str, first: Json) -> None:
        self.agent = start_run(run, first, time=first.value.get("timestamp"))
        self.transcript = self.agent.transcript
        self._total: object = None

    def read(self, record: Record) -> None:
        kind = record["type"]
        if kind == "response_item":
            self._item(record["payload"])
        elif kind == "event_msg":
            self._event(record["payload"])
        elif kind == "turn_context":
            self.agent.model = record["payload"].get("model") or self.agent.model
        elif kind == "session_meta":
            meta = record["payload"]
            branch = (meta.get("git") or {}).get("branch")
            facts = {"cwd": meta.get("cwd"), "git_branch": branch, "version": meta.get("cli_version")}
            self.transcript.facts = facts | self.transcript.facts
            self.agent.instruct(value_at(meta, ["base_instructions", "text"]))
            self.agent.instruct(meta.get("instructions"))
        else:
            self.transcript.skip_record()
        # A user's message is both an item and an event.
        self.agent.unanswered = list(dict.fromkeys(self.agent.unanswered))

    def _item(self, item: Record) -> None:
        call = self.agent.awaiting(item["call_id"]) if "output" in item and item.get("call_id") else None
        read_message(self.agent, item)
        if call and _FAILURE.match(as_text(call.result) or ""):
            call.failed = True

    def _event(self, event: Record) -> None:
        kind, agent = event["type"], self.agent
        if kind == "user_message":
            read_user(agent, (event.get("message") or "").rpartition("## My request for Codex:")[2])
        elif kind == "token_count" and event.get("info") and agent.replies:
            self._tokens(event["info"])
        elif kind == "error":
            agent.reply().failed = True
            agent.receive(None)
        elif kind == "turn_aborted" and agent.replies:
            agent.replies[-1].cancelled = True
        else:
            if kind.endswith("_end") and event.get("call_id") and (call := agent.awaiting(event["call_id"])):
                call.failed |= _has_failed(event)
            self.transcript.skip_record()

    def _tokens(self, info: Record) -> None:
        total = info.get("total_token_usage")
        # The same count is sent again whenever the rate limits change.
        if total is None or total != self._total:
            self._total, usage = total, self.agent.replies[-1].usage
            for name, amount in usage_of(info.get("last_token_usage") or {}).items():
                usage[name] = usage.get(name, 0) + amount


def _has_failed(end: Record) -> bool:
    result = end["result"] if isinstance(end.get("result"), dict) else {}
    refused = "Err" in result or (result.get("Ok") or result).get("isError")
    return bool(refused or end.get("exit_code") or end.get("success") is False)


LOG = Log("Codex", _claims, _read)
