"""Codex's rollout files: Responses items, among events that mirror them."""

import re
from collections.abc import Iterator
from typing import Any, TypedDict

from tracekit.read.documents import Json, Line
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.codex_scripts import Scripts
from tracekit.read.formats.transcripts.messages import MessageKeys, Plain, read_message, read_user, usage_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Limit, ToolCall, start_run
from tracekit.read.items import Item
from tracekit.read.projection import Projection
from tracekit.values import as_text, value_at

_TYPES = (b'"session_meta"', b'"response_item"', b'"turn_context"')
# An output has no flag. Its head or its metadata gives the exit code, and what a command printed must not match.
_FAILURE = re.compile(
    r"\A(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) -?[1-9]"
    r'|\A\{.*"metadata": ?\{[^{}]*"exit_code": ?-?[1-9][^{}]*\}\}\Z'
    r"|\A(?:apply_patch verification failed|failed to parse function arguments|(?:exec command|patch) rejected)"
    r"|\A(?:Script (?:failed|terminated)|exec_command failed|execution error|aborted by user|unsupported call)"
)
_RUNNING = re.compile(r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Process|Script) running with (session|cell) ID (\S+)")
_ENDED = re.compile(r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited|Exit code:|Script (?:compl|fail|termin))")
# Older logs have these events where newer ones have items.
_ITEM_TYPES = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
}
_POLLS = {"write_stdin": "session", "wait": "cell"}
_LIMITS: dict[str, Limit] = {"context_window_exceeded": "tokens", "usage_limit_exceeded": "cost"}


class _Payload(MessageKeys, total=False):
    """What is read of any kind of record. Much of a log is not: copies of outputs and of the history, and settings."""

    # Of a session.
    forked_from_id: Any
    history_mode: Any
    git: Any
    cwd: Any
    cli_version: Any
    base_instructions: Any
    instructions: Any
    # Of an event.
    message: Any
    info: Any
    codex_error_info: Any
    item: Any
    # Of the end of a call.
    invocation: Any
    source: Any
    command: Any
    changes: Any
    tool: Any
    result: Any
    stdout: Any
    aggregated_output: Any
    exit_code: Any
    success: Any


class _CodexLine(TypedDict, total=False):
    timestamp: Any
    type: Any
    payload: _Payload | list[Any] | Plain


def _claims(value: Json) -> bool:
    return "payload" in value.members and bytes(value.members.get("type", b"")) in _TYPES


def _read(lines: Iterator[Line], projection: Projection) -> Iterator[Item]:
    session = None
    for line in lines:
        payload = line.value.get("payload")
        run = payload.get("id") if line.value.get("type") == "session_meta" and isinstance(payload, dict) else None
        # A forked session repeats its parent's header right after its own.
        if session is None or (run and str(run) != session.transcript.run and session.agent.replies):
            yield from session.spans() if session else ()
            session = _CodexSession(str(run or ""), line, projection)
        session.transcript.read_record("record", line, session.read)
    yield from session.spans() if session else ()


class _CodexSession:
    def __init__(self, run: str, first: Line, projection: Projection) -> None:
        self.agent = start_run(run, first, projection, time=first.value.get("timestamp"))
        self.transcript = self.agent.transcript
        self._total: Record | None = None
        self._scripts = Scripts(self.agent)
        self._calls: dict[str, ToolCall] = {}
        self._running: dict[tuple[str, str], ToolCall] = {}
        self._oldest = run
        """The session that this one descends from, through any number of forks."""

    def spans(self) -> Iterator[Item]:
        self._scripts.settle()
        for reply in self.agent.replies:
            reply.origin, reply.copied = self._oldest or None, self._oldest != self.transcript.run
        return spans_of(self.transcript)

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
            if self._oldest in (meta.get("id"), self.transcript.run):
                self._oldest = str(meta.get("forked_from_id") or meta.get("id") or "")
            self._scripts.are_logged |= meta.get("history_mode") == "paginated"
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
        if call:
            self._output(call)
        elif item.get("call_id") and (asked := self.agent.awaiting(item["call_id"])):
            self._calls[asked.id] = asked
            self._scripts.see(asked)
        if item.get("role") == "assistant" or item.get("call_id"):  # The session went on.
            self.transcript.limit = None

    def _output(self, call: ToolCall) -> None:
        """A slow command gives an id to poll, and its exit code comes in the output of the last poll."""
        text = as_text(call.result) or ""
        call.failed |= bool(_FAILURE.match(text))
        if kind := _POLLS.get(call.name):
            if started := self._running.get((kind, str(value_at(as_text(call.args), [f"{kind}_id"])))):
                self.agent.add_output(started, text)
                if _ENDED.match(text):
                    self.agent.finish(started, call.failed)
        elif (running := _RUNNING.match(text)) and call.id in self._calls:
            call.running, self._running[running[1], running[2]] = True, call

    def _completed(self, call_id: object, kind: object, item: Record) -> None:
        """The end of a call that the model made, or of one that a script made."""
        if call := self._calls.get(str(call_id)):
            call.failed |= _has_failed(item)
            if kind == "CommandExecution":
                del self._calls[call.id]
                self.agent.finish(call, call.failed, item.get("aggregated_output"))
        elif self._scripts.add(kind, item, _has_failed(item)):
            return
        self.transcript.skip_record()

    def _event(self, event: Record) -> None:
        kind, agent = event["type"], self.agent
        if kind == "user_message":
            read_user(agent, (event.get("message") or "").rpartition("## My request for Codex:")[2])
        elif kind == "token_count" and event.get("info"):
            self._tokens(event["info"])
        elif kind == "error" or (kind in ("task_complete", "turn_complete") and event.get("error")):
            if not (kind != "error" and agent.replies and agent.replies[-1].failed):
                agent.reply().failed = True
                agent.receive(None)
            self.transcript.limit = _LIMITS.get(str(value_at(event.get("error") or dict(event), ["codex_error_info"])))
        elif kind == "turn_aborted" and agent.replies:
            agent.replies[-1].cancelled = True
        elif kind == "item_completed":
            self._completed(event["item"].get("id"), event["item"].get("type"), event["item"])
        elif kind.endswith("_end") and event.get("call_id"):
            self._completed(event["call_id"], _ITEM_TYPES.get(kind), {**event, **(event.get("invocation") or {})})
        else:
            self.transcript.skip_record()

    def _tokens(self, info: Record) -> None:
        before, total = self._total, info.get("total_token_usage")
        self._total = total
        # The same count is sent again whenever the rate limits change.
        if not self.agent.replies or (total is not None and total == before):
            self.transcript.skip_record()
            return
        if not (amounts := usage_of(info.get("last_token_usage") or {})):
            earlier = usage_of(before or {})
            amounts = {name: max(each - earlier.get(name, 0), 0) for name, each in usage_of(total or {}).items()}
        reply = self.agent.replies[-1]
        reply.running_total = reply.running_total or as_text(total)
        for name, amount in amounts.items():
            reply.usage[name] = reply.usage.get(name, 0) + amount


def _has_failed(end: Record) -> bool:
    result = end["result"] if isinstance(end.get("result"), dict) else {}
    refused = "Err" in result or (result.get("Ok") or result).get("isError")
    refused = refused or end.get("error") or end.get("status") in ("failed", "declined")
    return bool(refused or end.get("exit_code") or end.get("success") is False)


LOG = Log("Codex", _claims, _read, lambda _: _CodexLine)
