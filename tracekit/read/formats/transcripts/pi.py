"""The session logs of the Pi coding agent."""

from collections.abc import Iterator
from typing import Any, TypedDict

from msgspec import UNSET, Raw
from msgspec.structs import replace

from tracekit.read.documents import Json, Line
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.messages import Plain, WholeMessage, content_of, read_reply, read_user, usage_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, Reply, ToolCall, start_run
from tracekit.read.items import Item
from tracekit.read.projection import Projection

_USAGE = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_input_tokens",
    "cacheWrite": "cache_creation_input_tokens",
    "totalTokens": "total_tokens",
}


class _Message(WholeMessage, rename="camel"):
    role: Any = UNSET
    content: Raw = UNSET  # type: ignore[assignment]
    """Only its role says whether it is a result, which may never be needed."""
    tool_call_id: Any = UNSET
    is_error: Any = None
    nested_calls: Any = None


class _PiLine(TypedDict, total=False):
    type: Any
    id: Any
    timestamp: Any
    message: _Message | list[Raw] | Plain
    usage: Any
    model: Any
    cwd: Any
    parentSession: Any
    branchedFrom: Any


def _claims(value: Json) -> bool:
    kind = bytes(value.members.get("type", b""))
    if kind == b'"session"':
        return {"id", "cwd", "timestamp"} <= value.members.keys() and "state" not in value.members
    return kind == b'"message"' and "stopReason" in Json(bytes(value.members.get("message", b"")), 0).members


def _read(lines: Iterator[Line], projection: Projection) -> Iterator[Item]:
    agent, is_fork = None, False
    for line in lines:
        header = line.value if line.value.get("type") == "session" else {}
        if agent is None or header:
            yield from spans_of(agent.transcript) if agent else ()
            # The header's time can be later than the first messages'.
            agent = start_run(str(header.get("id") or ""), line, projection, {"cwd": header.get("cwd")})
            is_fork = bool(header.get("parentSession") or header.get("branchedFrom"))
        if not header:
            agent.transcript.read_record("record", line, _entry, agent, is_fork)
    yield from spans_of(agent.transcript) if agent else ()


def _entry(agent: Agent, is_fork: bool, entry: Record) -> None:
    if entry["type"] == "message":
        message = entry["message"]
    else:
        message = _Message(role=None, model=entry.get("model"), usage=entry.get("usage"))
    if type(message) is not _Message:
        raise TypeError("its message is no object")
    role, usage = _given(message.role, "role"), message.usage
    reply: Reply | None = None
    if role == "user":
        read_user(agent, content_of(bytes(_given(message.content, "content"))))
    elif role == "toolResult":
        call = agent.awaiting(_given(message.tool_call_id, "toolCallId"))
        if call and message.nested_calls:
            _nested_calls(agent, call, message.nested_calls)
        agent.answer(call, bytes(message.content) if type(message.content) is Raw else None, bool(message.is_error))
    elif role == "assistant":
        reply, stop_reason = agent.reply(), message.camel_stop_reason
        reply.failed, reply.cancelled = stop_reason == "error", stop_reason == "aborted"
        reply.usage = _usage(usage or {})
        content = content_of(bytes(message.content)) if type(message.content) is Raw else None
        read_reply(agent, reply, replace(message, content=content, usage=None))
    elif not usage:
        agent.transcript.skip_record()
    if reply is None and usage:  # A tool, a compaction or a summary called a model.
        reply = agent.spend(_usage(usage), message.model or next((each.model for each in agent.replies[-1:]), None))
    if reply:
        reply.origin, reply.copied = f"{entry.get('id')} {entry.get('timestamp')}", is_fork


def _given(value: Any, key: str) -> Any:
    if value is UNSET:
        raise KeyError(key)
    return value


def _nested_calls(agent: Agent, script: ToolCall, nested: Record) -> None:
    for each in nested["calls"]:
        unfinished = each.get("status") == "unfinished"
        failed = each.get("status") != "ok" and not unfinished
        call = agent.add_inner(script, each["name"], each.get("arguments"), each.get("error"), failed)
        call.running, call.args_lost = unfinished, "arguments" not in each
    # Any tool may call others, and only a script does nothing else.
    script.replaced = script.name == "codemode" and bool(nested.get("complete"))


def _usage(usage: Record) -> dict[str, float]:
    counts = {name: usage.get(key) for key, name in _USAGE.items()}
    counts["cache_creation"] = {"ephemeral_1h_input_tokens": usage.get("cacheWrite1h")}
    return usage_of(counts, (usage.get("cost") or {}).get("total"))


LOG = Log("Pi", _claims, _read, lambda _: _PiLine)
