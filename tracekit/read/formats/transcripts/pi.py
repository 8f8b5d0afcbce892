"""The session logs of the Pi coding agent."""

from collections.abc import Iterator

from tracekit.read.documents import Json, Line
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.messages import read_reply, read_user, result_of, typed, usage_of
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
    message: Record = entry["message"] if entry["type"] == "message" else {**entry, "role": None}
    reply: Reply | None = None
    if message["role"] == "user":
        read_user(agent, message["content"])
    elif message["role"] == "toolResult":
        call = agent.awaiting(message["toolCallId"])
        if call and message.get("nestedCalls"):
            _nested_calls(agent, call, message["nestedCalls"])
        agent.answer(call, result_of(message.get("content")), bool(message.get("isError")))
    elif message["role"] == "assistant":
        reply = agent.reply()
        reply.failed, reply.cancelled = message.get("stopReason") == "error", message.get("stopReason") == "aborted"
        reply.usage = _usage(message)
        read_reply(agent, reply, typed({**message, "usage": None}))
    elif not message.get("usage"):
        agent.transcript.skip_record()
    if reply is None and message.get("usage"):  # A tool, a compaction or a summary called a model.
        reply = agent.spend(_usage(message), message.get("model") or next((r.model for r in agent.replies[-1:]), None))
    if reply:
        reply.origin, reply.copied = f"{entry.get('id')} {entry.get('timestamp')}", is_fork


def _nested_calls(agent: Agent, script: ToolCall, nested: Record) -> None:
    for each in nested["calls"]:
        unfinished = each.get("status") == "unfinished"
        failed = each.get("status") != "ok" and not unfinished
        call = agent.add_inner(script, each["name"], each.get("arguments"), each.get("error"), failed)
        call.running, call.args_lost = unfinished, "arguments" not in each
    # Any tool may call others, and only a script does nothing else.
    script.replaced = script.name == "codemode" and bool(nested.get("complete"))


def _usage(message: Record) -> dict[str, float]:
    usage = message.get("usage") or {}
    counts = {name: usage.get(key) for key, name in _USAGE.items()}
    counts["cache_creation"] = {"ephemeral_1h_input_tokens": usage.get("cacheWrite1h")}
    return usage_of(counts, (usage.get("cost") or {}).get("total"))


LOG = Log("Pi", _claims, _read)
