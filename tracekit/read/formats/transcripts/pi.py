"""The session logs of the Pi coding agent."""

from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.messages import read_reply, read_user, result_of
from tracekit.read.formats.transcripts.transcript import Agent, spans_of, start_run
from tracekit.read.items import Item

_USAGE = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheRead": "cache_read_input_tokens",
    "cacheWrite": "cache_creation_input_tokens",
}


def _claims(value: Json) -> bool:
    kind = bytes(value.members.get("type", b""))
    if kind == b'"session"':
        return {"id", "cwd", "timestamp"} <= value.members.keys() and "state" not in value.members
    return kind == b'"message"' and "stopReason" in Json(bytes(value.members.get("message", b"")), 0).members


def _read(lines: Iterator[Json]) -> Iterator[Item]:
    agent = None
    for line in lines:
        header = line.value if line.value.get("type") == "session" else {}
        if agent is None or header:
            yield from spans_of(agent.transcript) if agent else ()
            # The header's time can be later than the first messages'.
            agent = start_run(str(header.get("id") or ""), line, {"cwd": header.get("cwd")})
        if not header:
            agent.transcript.read_record("record", line, _entry, agent)
    yield from spans_of(agent.transcript) if agent else ()


def _entry(agent: Agent, entry: Record) -> None:
    message = entry["message"] if entry["type"] == "message" else {"role": None}
    if message["role"] == "user":
        read_user(agent, message["content"])
    elif message["role"] == "toolResult":
        call = agent.awaiting(message["toolCallId"])
        agent.answer(call, result_of(message.get("content")), bool(message.get("isError")))
    elif message["role"] == "assistant":
        reply, usage = agent.reply(), message.get("usage") or {}
        reply.failed, reply.cancelled = message.get("stopReason") == "error", message.get("stopReason") == "aborted"
        counts = {name: usage.get(key) for key, name in _USAGE.items()}
        read_reply(agent, reply, {**message, "usage": counts, "cost": (usage.get("cost") or {}).get("total")})
    else:
        agent.transcript.skip_record()


LOG = Log("Pi", _claims, _read)
