"""A transcript as spans: one for each agent, model call and tool call that ran."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, Literal

from xxhash import xxh3_64_hexdigest

from tracekit.read.formats.transcripts.messages import result_in
from tracekit.read.formats.transcripts.transcript import STRAY_RESULT, Agent, Reply, ToolCall, Transcript, decoded
from tracekit.read.items import MODEL_CALL, Item, RowKind, Skipped, TranscriptRows
from tracekit.values import as_text, encode, value_at

# An id is a record's key, one of these, and a count if it repeats.
_AGENT, _MODEL, _TOOL = "abc"
_OPENS_OBJECT = ord("{")
_USAGE = (
    "input_tokens",
    "output_tokens",
    "cache_read.input_tokens",
    "cache_write.input_tokens",
    "cache_write.1h.input_tokens",
    "cost",
)
_SHARED_KEYS = ("tracekit.role", "tracekit.history", "tracekit.copied", "tracekit.prompt")
_MODEL_KEYS = (
    *_SHARED_KEYS,
    *("user.text", "tracekit.said", "tracekit.stop_reason", "tracekit.lost"),
    *("tracekit.asked", "tracekit.messages", "gen_ai.response.model"),
    *(f"gen_ai.usage.{name}" for name in _USAGE),
)
_TOOL_KEYS = (
    *_SHARED_KEYS,
    *("tracekit.args", "tracekit.whole_args", "tracekit.result"),
    *("tracekit.schema", "tracekit.reply", "tracekit.batch"),
)
_SUBAGENTS = RowKind(1, ("tracekit.role", "tracekit.messages"))
_MODELS, _TOOLS = RowKind(2, _MODEL_KEYS), RowKind(3, _TOOL_KEYS)


def spans_of(transcript: Transcript) -> Iterator[Item]:
    """The transcript is used up."""
    spans = _Spans(transcript)
    for agent in transcript.agents:
        spans.add_agent(agent)
    if transcript.agents:
        yield TranscriptRows(
            transcript.run, transcript.times, {kind: rows for kind, rows in spans.rows.items() if rows}
        )
    yield from transcript.faults
    for (noun, why), number in transcript.skipped.items():
        if number:
            yield Skipped(noun, why, number)
    # An agent refers to its transcript, and such a cycle would hold all the texts until the next garbage collection.
    transcript.agents.clear()


class _Spans:
    def __init__(self, transcript: Transcript) -> None:
        self.rows: dict[RowKind, list[tuple[Any, ...]]] = {_SUBAGENTS: [], _MODELS: [], _TOOLS: []}
        self._tools = self.rows[_TOOLS]
        self._transcript = transcript
        self._needs_result = transcript.projection.needs_result or (lambda *_: True)
        self._shows_results = _shows_results(transcript)
        self._with_models = transcript.reads_replies or not self._shows_results
        self._uses: dict[str, int] = {}
        self._call_ids: dict[ToolCall, str] = {}

    def add_agent(self, agent: Agent) -> None:
        transcript, root = self._transcript, self._numbered(agent.key + _AGENT)
        if self._with_models:
            self._add_replies(agent, root)
        else:
            for reply in agent.replies:
                if reply.calls:
                    model = self._numbered(reply.key + _MODEL) if len(reply.calls) > 1 else None
                    self._add_calls(reply, root, model, None)
        if agent.pending:
            transcript.skip("tool call", "with no result, so not known to have run", len(agent.pending))
        if agent.parent is not None:
            parent = self._call_ids.get(agent.parent) if isinstance(agent.parent, ToolCall) else agent.parent
            row = root, parent, agent.name, agent.start, agent.end, False, agent.line, "agent", agent.unanswered or None
            self.rows[_SUBAGENTS].append(row)
            return
        failed = transcript.failed or transcript.limit is not None or (bool(agent.replies) and agent.replies[-1].failed)
        facts = transcript.facts | _ending(agent)
        facts |= {"tracekit.messages": agent.unanswered or None, "tracekit.role": "agent"}
        facts |= {"tracekit.score": facts.get("reward"), "tracekit.task": facts.get("task_id")}
        keys = tuple(filter(transcript.projection.span_keys.__contains__, facts))
        self.rows.setdefault(RowKind(0, keys), []).append(
            (root, None, agent.name, agent.start, agent.end, failed, agent.line, *map(facts.get, keys))
        )

    def _add_replies(self, agent: Agent, root: str) -> None:
        for reply in agent.side_calls:
            self._add_model(reply, root, self._history(reply, reply.usage), None, None, None, None, None)
        user_text = holder = None
        for reply, following in zip_longest(agent.replies, agent.replies[1:]):
            # A text may be long, so one span holds it and the others name that span.
            prompt, text = (holder, None) if reply.user_text is user_text else (None, reply.user_text)
            asked = [(call.id, call.args) for call in reply.calls]
            model = self._add_model(
                reply,
                root,
                self._history(reply, reply.running_total or reply.usage, reply.texts, asked),
                prompt,
                text,
                "\n".join(filter(str.strip, reply.texts)),
                None if agent.unanswered else reply.stop_reason,
                _lost(reply, following, self._shows_results) if agent.pending else [],
            )
            if reply.user_text is not user_text:
                user_text, holder = reply.user_text, model
            self._add_calls(reply, root, model, holder)

    def _add_calls(self, reply: Reply, root: str, model: str | None, holder: str | None) -> None:
        batch = model if len(reply.calls) > 1 else None
        for call in reply.calls:
            if call.replaced:
                self._transcript.skip("script", "whose calls are the steps")
            elif call.answered:
                self._add_tool(call, reply, root, model, holder, batch)
            for inner in call.inner:
                self._add_tool(inner, reply, root, model, holder, None)

    def _add_model(
        self,
        reply: Reply,
        root: str,
        history: str | None,
        prompt: str | None,
        text: str | None,
        said: str | None,
        stop_reason: object,
        lost: object,
    ) -> str:
        own = self._numbered(reply.key + _MODEL)
        asked = reply.calls[0].name if reply.calls and not reply.cancelled else None
        self.rows[_MODELS].append((
            own, root, MODEL_CALL, reply.start, reply.end, reply.failed, reply.line,
            "model", history, history and reply.copied, prompt,
            text, said, stop_reason, lost,
            asked, reply.heard or None, reply.model,
            *map(reply.usage.get, _USAGE),
        ))  # fmt: skip
        return own

    def _add_tool(
        self, call: ToolCall, reply: Reply, root: str, model: str | None, prompt: str | None, batch: str | None
    ) -> None:
        numbered, args, history = self._numbered(call.key + _TOOL), call.args, None
        own = self._call_ids[call] = call.span_id or numbered
        if type(args) is not bytes or args[0] != _OPENS_OBJECT:
            args = encode(value) if type(value := decoded(args)) is dict else as_text(value)
        written = args if type(args) is bytes else None
        is_whole = written or (args is None and not call.args_lost)
        if reply.origin is not None:
            digest = xxh3_64_hexdigest(written or encode(args))
            history = self._numbered(f"{reply.origin} {call.id} {call.name} {digest}")
        start = call.start if call.start > reply.end else reply.end
        result = call.result
        if result is not None and not self._needs_result(call.name, written):
            result = ""
        elif type(result) is bytes and not result.startswith(b'"'):
            result = result_in(call)
        self._tools.append((
            own, root, call.name, start, None if call.running else call.answered, call.failed, call.line,
            "tool", history, history and reply.copied, prompt,
            args, "true" if is_whole else None, result,
            call.schema, model, batch,
        ))  # fmt: skip

    def _numbered(self, key: str) -> str:
        if key not in self._uses:
            self._uses[key] = 1
            return key
        self._uses[key] += 1
        return f"{key}{self._uses[key]}"

    def _history(self, reply: Reply, *content: object) -> str | None:
        """What tells a copy in another session, whose records have other ids and times."""
        return None if reply.origin is None else self._numbered(xxh3_64_hexdigest(encode((reply.origin, content))))


def _ending(agent: Agent) -> dict[str, object]:
    """A log that stops after a call or a question may have been cut off, and one that stops after an answer was not."""
    has_answered = not agent.unanswered and any(not (last.calls or last.failed) for last in agent.replies[-1:])
    return {"tracekit.limit": agent.transcript.limit, "tracekit.ended": agent.transcript.ended or has_answered}


def _shows_results(transcript: Transcript) -> bool:
    """Whether a call with no result had none. A record that was not understood may be that result."""
    if transcript.faults or transcript.skipped[STRAY_RESULT]:
        return False
    return any(call.answered for agent in transcript.agents for reply in agent.replies for call in reply.calls)


def _lost(reply: Reply, following: Reply | None, shows_results: bool) -> list[str] | Literal["unknown"]:
    """The tools without whose results the model went on."""
    pending = [call for call in reply.calls if not call.answered]
    if not pending or following is None or reply.cancelled or reply.failed:
        return []
    # A message in place of the result is an interruption, a refusal, or the result in other words.
    if following.heard or reply.unread_answer or following.failed or not shows_results:
        return "unknown"
    awaited = (call for call in pending if not (call.hosted or call.inner))
    return [call.name for call in awaited if value_at(decoded(call.args), ["run_in_background"]) is not True]
