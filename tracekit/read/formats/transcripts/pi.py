"""The session logs of the Pi coding agent."""

from collections.abc import Iterator
from functools import partial

from tracekit.read.documents import Json
from tracekit.read.formats.format import Log
from tracekit.read.formats.transcripts.messages import read_reply, read_user, result_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, Record, Transcript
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
            transcript = Transcript(str(header.get("id") or ""), {"cwd": header.get("cwd")})
            # The header's time can be later than the first messages'.
            transcript.move_to(line)
            agent = Agent(transcript, "assistant")
        if not header:
            agent.transcript.read_record("record", line, partial(_entry, agent))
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
        agent.transcript.skip("record", "with no message or tool call")


LOG = Log("Pi", _claims, _read)
