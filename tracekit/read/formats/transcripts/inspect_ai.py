"""Inspect's evaluation logs: one run for each sample and epoch."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tracekit.read.documents import Json
from tracekit.read.formats.format import SHAPE_ERRORS, Format, Record, shape_fault
from tracekit.read.formats.transcripts.messages import read_message, result_of, text_of, usage_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import (
    Agent,
    Limit,
    Reply,
    plain_values,
    start_run,
)
from tracekit.read.items import Fault, Item
from tracekit.read.projection import Projection

_LIMITS: dict[str, Limit] = {
    "message": "steps",
    "turn": "steps",
    "token": "tokens",
    "context": "tokens",
    "cost": "cost",
    "time": "time",
    "working": "time",
}
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SCORING = ("scorers", "scorer", "score")
NO_SAMPLES = "this Inspect log has no samples; run the evaluation again without --no-log-samples"


def _claims(value: Json) -> bool:
    return {"eval", "status"} <= value.members.keys() and "task" in value.member("eval").members


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    about, samples = value.member("eval").value, list(value.each("samples"))
    for sample in samples:
        yield from read_sample(sample, about, projection)
    if not samples:
        yield Fault(NO_SAMPLES, value.line)


def read_sample(value: Json, about: Record, projection: Projection) -> Iterator[Item]:
    try:
        agent = _Sample(value, about).read(projection)
    except SHAPE_ERRORS as error:
        yield shape_fault("sample", error, value.line)
    else:
        yield from spans_of(agent.transcript)


class _Sample:
    """Events are read where there are any, since `messages` lacks sub-agents and whatever was compacted."""

    def __init__(self, value: Json, about: Record) -> None:
        self._value, self._about, self._record = value, about, value.value
        self._attachments = self._record.get("attachments") or {}
        self._heard: set[object] = set()
        self._inside: defaultdict[int | None, list[Json]] = defaultdict(list)
        """The model and tool events inside each tool event, by the `id` of that object."""

    def read(self, projection: Projection) -> Agent:
        record = self._record
        self._group(self._value)
        began = next((each.value.get("timestamp") for each in self._inside[None]), None)
        agent = start_run(
            f"#task{record['id']}-trial{record.get('epoch', 1)}", self._value, projection, self._facts(), began
        )
        agent.model = self._about.get("model")
        if any(each.value["event"] == "model" for each in self._inside[None]):
            self._events(agent, self._inside[None])
            for message in record.get("messages") or ():
                if message["role"] == "tool" and agent.awaiting(message.get("tool_call_id")):
                    self._message(agent, message)
        else:
            for each in self._value.each("messages"):
                agent.transcript.read_record("message", each, self._message, agent)
            for model, usage in (record.get("model_usage") or {}).items():
                agent.spend(_usage(usage), model)
        agent.transcript.failed = bool(record.get("error"))
        agent.transcript.ended = True
        if limit := record.get("limit"):
            agent.transcript.limit = _LIMITS.get(limit["type"], "other")
        return agent

    def _facts(self) -> dict[str, object]:
        record = self._record
        scores = {name: score.get("value") for name, score in (record.get("scores") or {}).items()}
        score = next(iter(scores.values()), (record.get("score") or {}).get("value"))
        reward = float(score) if isinstance(score, int | float) else _GRADES.get(str(score))
        own = {"task": self._about.get("task"), "task_id": record["id"], "trial": record.get("epoch")}
        return plain_values(record.get("metadata")) | own | {"score": score, "scores": scores or None, "reward": reward}

    def _group(self, holder: Json, owner: int | None = None) -> None:
        """A tool's events lie in its span, or in older logs in its own `events`. A scorer's are left out."""
        owners: dict[object, int | None] = {}
        scoring: set[object] = set()
        opened: dict[object, Record] = {}
        in_scorer = False
        for each in holder.each("events"):
            event = each.value
            kind, span = event["event"], event.get("span_id")
            if kind == "span_begin":
                owners[event["id"]] = owners.get(event.get("parent_id"), owner)
                if event.get("type") in _SCORING or event.get("parent_id") in scoring:
                    scoring.add(event["id"])
                if event.get("type") == "tool":
                    opened[event["id"]] = event
            elif kind == "step" and event.get("type") in _SCORING:
                in_scorer = event.get("action") == "begin"
            elif kind in ("model", "tool") and span not in scoring and not in_scorer:
                self._inside[owners.get(span, owner)].append(each)
                if kind == "tool":
                    named = (key for key, begun in opened.items() if begun.get("name") == event.get("function"))
                    if (own := span if span in opened else next(named, None)) is not None:
                        del opened[own]
                        owners[own] = id(each)
                    self._group(each, id(each))

    def _events(self, agent: Agent, events: list[Json]) -> None:
        for each in events:
            read = self._model if each.value["event"] == "model" else self._tool
            agent.transcript.read_record("event", each, read, agent, each)

    def _model(self, agent: Agent, value: Json, event: Record) -> None:
        output = event.get("output") or {}
        message: Record = next((choice["message"] for choice in output.get("choices") or ()), {})
        sent = event.get("input") or self._before(message)
        last_reply = max((at for at, each in enumerate(sent) if each["role"] == "assistant"), default=-1)
        for each in sent[last_reply + 1 if agent.replies else 0 :]:
            if each["role"] == "tool":  # An agent that runs its own tools leaves no events for them.
                is_new = agent.awaiting(each.get("tool_call_id")) is not None
            else:
                is_new = each["role"] != "assistant" and (not each.get("id") or each["id"] not in self._heard)
                self._heard.add(each.get("id"))
            if is_new:
                self._message(agent, each)
        agent.transcript.move_to(value, event.get("completed") or event.get("timestamp"))
        agent.offer(event.get("tools"))
        reply = self._reply(agent, message)
        reply.model, reply.usage = output.get("model") or event.get("model"), _usage(output.get("usage") or {})
        reply.failed = bool(event.get("error"))
        reply.stop_reason = next((choice.get("stop_reason") for choice in output.get("choices") or ()), None)

    def _before(self, reply: Record) -> list[Record]:
        """What the model was sent, for logs that keep it outside the event."""
        messages = self._record.get("messages") or []
        return messages[: next((at for at, each in enumerate(messages) if each.get("id") == reply.get("id")), 0)]

    def _tool(self, agent: Agent, value: Json, event: Record) -> None:
        call = agent.awaiting(event.get("id"), event["function"])
        call = call or agent.ask(
            agent.current_reply(), event.get("id"), event["function"], self._resolved(event.get("arguments"))
        )
        if inside := self._inside[id(value)]:
            self._events(Agent(agent.transcript, event.get("agent") or event["function"], call), inside)
        if not event.get("pending"):
            agent.transcript.move_to(value, event.get("completed") or event.get("timestamp"))
            error = event.get("error") or {}
            result = result_of(self._resolved(event.get("result"))) or error.get("message")
            agent.answer(call, result, bool(error or event.get("failed")))

    def _message(self, agent: Agent, message: Record) -> None:
        if message["role"] == "assistant":
            self._reply(agent, message)
        else:
            read_message(agent, self._resolved(message))

    def _reply(self, agent: Agent, message: Record) -> Reply:
        reply, message = agent.reply(), self._resolved(message)
        reply.texts.append(text_of(message.get("content")))
        for call in message.get("tool_calls") or ():
            agent.ask(reply, call.get("id"), call["function"], call.get("arguments"))
        return reply

    def _resolved(self, value: Any) -> Any:
        """Long texts are stored once, and named where they occur."""
        if isinstance(value, str) and value.startswith("attachment://"):
            return self._attachments.get(value.removeprefix("attachment://"), value)
        if isinstance(value, dict):
            return {key: self._resolved(each) for key, each in value.items()}
        return list(map(self._resolved, value)) if isinstance(value, list) else value


def _usage(usage: Record) -> dict[str, float]:
    read, written = usage.get("input_tokens_cache_read"), usage.get("input_tokens_cache_write")
    counts = {**usage, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    # Only the total shows whether this provider and version counted the cache within the input.
    given = usage.get("input_tokens", 0)
    if given + usage.get("output_tokens", 0) + (read or 0) + (written or 0) > usage.get("total_tokens", float("inf")):
        counts["prompt_tokens"] = given
    return usage_of(counts, usage.get("total_cost"))


FORMAT = Format("Inspect", _claims, _read)
