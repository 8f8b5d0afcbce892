"""Bare conversations: a list of messages, an object with `messages`, or one message on each line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracekit.read.documents import Json, Line
from tracekit.read.fields import STATE_KEYS
from tracekit.read.formats.format import SHAPE_ERRORS, Format, Log, Record, any_of
from tracekit.read.formats.transcripts.messages import (
    ROLES,
    MessageKeys,
    read_message,
    read_reply,
    text_of,
    typed,
    usage_of,
)
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, plain_values, start_run
from tracekit.read.items import Event, Item
from tracekit.read.projection import Projection

_LISTS = ("messages", "input", "output", "items")
_IDS = ("conversation_id", "session_id", "thread_id", "run_id")
_OF_EVENTS = STATE_KEYS | {"event"}
_OF_MESSAGES = frozenset(
    {"role", "content", "tool_calls", "tool_call_id", "function_call", "name", "id", "type", "status", "model", "usage"}
    | {"refusal", "annotations", "audio", "reasoning", "reasoning_content", "stop_reason", "stop_sequence", "is_error"}
    | {"timestamp", "call_id", "arguments", "output", *_IDS}
)
_ROLES = {f'"{role}"'.encode() for role in ROLES}
_ITEMS = {b'"function_call"', b'"function_call_output"', b'"custom_tool_call"'}
_MESSAGE_KEY = re.compile(rb'"(?:role|call_id)"')


def _is_message(value: Json) -> bool:
    members = value.members
    if "role" in members:
        says = "content" in members or "tool_calls" in members
        return says and bytes(members["role"]) in _ROLES and _OF_EVENTS.isdisjoint(members)
    return "call_id" in members and bytes(members.get("type", b"")) in _ITEMS and _OF_EVENTS.isdisjoint(members)


def _is_conversation(value: Json) -> bool:
    if value.is_list:
        # A list of events may hold a message or two, and is no conversation for that.
        elements = list(value.each()) if _MESSAGE_KEY.search(value.data) else []
        return any(map(_is_message, elements)) and all(_OF_EVENTS.isdisjoint(each.members) for each in elements)
    keys = [key for key in _LISTS if key in value.members]
    if not keys or not _OF_EVENTS.isdisjoint(value.members) or not _MESSAGE_KEY.search(value.data):
        return False
    # Spans and log records have an `input` too.
    is_request = "messages" in keys or ("model" in value.members and "name" not in value.members)
    return (is_request or keys == ["items"]) and any(map(_is_message, value.each(*keys)))


def _claims(value: Json) -> bool:
    if value.is_list and _MESSAGE_KEY.search(value.data) and _is_conversation(next(value.each())):
        return True
    return _is_conversation(value)


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    if _is_conversation(value):
        yield from _conversation(value, value.line, projection)
        return
    # They may all be on one line, so their place in the list tells them apart.
    for number, each in enumerate(value.each(), 1):
        yield from _conversation(each, number if value.line == 1 else f"{value.line}.{number}", projection)


def _conversation(value: Json, place: int | str, projection: Projection) -> Iterator[Item]:
    record = value.value if value.members else {}
    if projection.is_event(record):
        yield Event(record, value.line)
        return
    name = any_of(record, *_IDS, "id")
    facts = {key: each for key, each in record.items() if key not in (*_LISTS, "tools", "system", "usage", "choices")}
    agent = start_run(
        f"#{place}-{name}" if name else f"#{place}", value, projection, plain_values(record.get("metadata")) | facts
    )
    transcript = agent.transcript
    agent.offer(any_of(record, "tools", "functions"))
    agent.model = record.get("model")
    with suppress(*SHAPE_ERRORS):
        agent.instruct(text_of(any_of(record, "system", "instructions")))
    messages = list(value.each(*(_LISTS if record else ())))
    for each in messages:
        transcript.read_record("message", each, read_message, agent)
    if record:
        transcript.read_record("conversation", value, _response, agent)
    if not messages:
        transcript.skip_record()
    yield from spans_of(transcript)


def _response(agent: Agent, record: Record) -> None:
    """A logged request may have its response beside it."""
    for choice in (record.get("choices") or [])[:1]:
        read_reply(agent, agent.reply(), typed({**choice["message"], "stop_reason": choice.get("finish_reason")}))
    if record.get("usage") and agent.replies and not any(reply.usage for reply in agent.replies):
        agent.replies[-1].usage = usage_of(record["usage"])


class _ChatLine(MessageKeys, total=False):
    timestamp: Any
    conversation_id: Any
    session_id: Any
    thread_id: Any
    run_id: Any


def _claims_line(value: Json) -> bool:
    return value.members.keys() <= _OF_MESSAGES and _is_message(value)


def _read_lines(lines: Iterator[Line], projection: Projection) -> Iterator[Item]:
    agents: dict[str, Agent] = {}
    for line in lines:
        run = str(any_of(line.value, *_IDS) or "")
        if run not in agents:
            agents[run] = start_run(run and f"#{run}", line, projection)
        agents[run].transcript.read_record("message", line, read_message, agents[run])
    for agent in agents.values():
        yield from spans_of(agent.transcript)


FORMAT = Format("chat messages", _claims, _read)
LOG = Log("chat messages", _claims_line, _read_lines, lambda _: _ChatLine)
