"""What every transcript comes down to: an agent's replies, the calls in them, and their results."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import accumulate, zip_longest
from typing import Literal, NamedTuple

import msgspec

from tracekit.read.documents import Json
from tracekit.read.formats.format import SHAPE_ERRORS, Record, shape_fault
from tracekit.read.items import Fault, Item, Skipped, Span
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds
from tracekit.tool_definitions import Offer, offer_of
from tracekit.values import value_at

_EARLIEST = 10**18  # 2001. What lies before it is a placeholder.
_TIMED_GAP, _UNTIMED_GAP = 1_000, 10_000_000
_STRAY_RESULT = ("tool result", "with no call before it")

Limit = Literal["steps", "tokens", "cost", "errors", "time", "other"]


class Position(NamedTuple):
    position: int
    line: int
    key: str
    """Made from the record's content, so that a copy in another file has the same."""


class Message(msgspec.Struct, frozen=True):
    role: Literal["instructions", "user"]
    text: str


@dataclass
class ToolCall:
    id: str
    name: str
    args: object
    asked: Position
    answered: Position | None = None
    result: object = None
    failed: bool = False
    span_id: str | None = None
    """Set where a sub-agent in another file must be able to name this call as its parent."""
    args_lost: bool = False
    running: bool = False
    """It goes on after its result, as in the background, and its end has not been seen."""
    inner: list["ToolCall"] = field(default_factory=list)
    """The calls that it made, if it is a script."""
    replaced: bool = False
    """`inner` is all that it did, so it is no step itself."""
    hosted: bool = False
    """The provider defines or runs its tool."""
    schema: str | None = None


@dataclass
class Reply:
    """One model call."""

    start: Position
    first: Position
    end: Position
    user_text: str | None
    heard: list[Message]
    """What the agent was sent since its last reply, but for results."""
    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    model: str | None = None
    failed: bool = False
    cancelled: bool = False
    stop_reason: object = None
    unread_answer: bool = False
    """A harness's own record came after it, and may stand for a result."""
    origin: str | None = None
    """An id that a forked or resumed session keeps when it copies this reply."""
    running_total: str | None = None
    """The session's token count after it, which stays the same in a copy that leaves out other replies."""
    copied: bool | None = None
    """Whether it is in a fork, and so may be a copy. None if the log does not say."""


class Transcript:
    """One run, as far as one file holds it."""

    def __init__(self, run: str, facts: Record | None = None) -> None:
        self.run = run
        self.facts = dict(facts or {})
        self.agents: list[Agent] = []
        self.times: list[int | None] = []
        self.faults: list[Fault] = []
        self.skipped: Counter[tuple[str, str]] = Counter()
        self.failed = False
        self.limit: Limit | None = None
        """The limit that ended it."""
        self.reads_offers = False
        self.ended = False
        """The log says how it ended."""
        self._record = Json(b"", 0)
        self._time: int | None = None

    def read_record(self, noun: str, value: Json, read: Callable[..., object], *arguments: object) -> None:
        """Calls `read(*arguments, record)`. If the record has the wrong shape, the rest of the run is kept."""
        try:
            self.move_to(value, value.value.get("timestamp"))
            read(*arguments, value.value)
        except SHAPE_ERRORS as error:
            self.faults.append(shape_fault(noun, error, value.line))

    def move_to(self, value: Json, time: object = None) -> None:
        self._record, self._time = value, _time(time)

    def mark(self) -> Position:
        self.times.append(self._time)
        position = len(self.times) - 1
        return Position(position, self._record.line, blake2b(self._record.data, digest_size=8).hexdigest())

    def skip(self, noun: str, why: str, number: int = 1) -> None:
        self.skipped[noun, why] += number

    def skip_record(self) -> None:
        self.skip("record", "with no message or tool call")


class Agent:
    """One side of one conversation. A sub-agent's `parent` is the call that started it, or that call's span id."""

    def __init__(self, transcript: Transcript, name: str = "assistant", parent: ToolCall | str | None = None) -> None:
        self.transcript = transcript
        self.name = name
        self.parent = parent
        self.model: str | None = None
        self.replies: list[Reply] = []
        self.side_calls: list[Reply] = []
        self.pending: list[ToolCall] = []
        self.unanswered: list[Message] = []
        self.start = self.end = transcript.mark()
        self._user_text: str | None = None
        self._open: Reply | None = None
        self._by_id: dict[str, Reply] = {}
        self._definitions: object = None
        self._offer = Offer({}, is_whole=False)
        self._schemas: dict[str, str | None] = {}
        transcript.agents.append(self)

    def offer(self, definitions: object) -> None:
        """The tools that the model may ask for from now on."""
        if self.transcript.reads_offers and definitions != self._definitions:
            self._definitions, self._offer = definitions, offer_of(definitions)
            self._schemas |= self._offer.schemas

    def _mark(self) -> Position:
        self.end = self.transcript.mark()
        return self.end

    def receive(self, text: str | None) -> None:
        """A message to the agent. `text` is None if no person wrote it."""
        self._mark()
        self._open = None
        if text is not None and self.parent is None:
            self._user_text = text
        if text and self.parent is None:
            self.unanswered.append(Message("user", text))
        else:
            self.instruct(text)

    def instruct(self, text: object) -> None:
        """What a developer, a harness or another agent tells this one."""
        if text and isinstance(text, str):
            self.unanswered.append(Message("instructions", text))

    def reply(self, message_id: str | None = None) -> Reply:
        """A new reply, or the one that this id began on an earlier line."""
        self._open = self._by_id.get(message_id or "")
        reply = self.current_reply()
        if message_id:
            self._by_id[message_id] = reply
        return reply

    def current_reply(self) -> Reply:
        """The reply that nothing has answered yet, else a new one."""
        before, now = self.end, self._mark()
        if self._open is None:
            self._open = Reply(before, now, now, self._user_text, self.unanswered, model=self.model)
            self.unanswered = []
            self.replies.append(self._open)
        elif not any(call.answered for call in self._open.calls):
            self._open.end = now
        return self._open

    def ask(self, reply: Reply, call_id: object, name: object, args: object, hosted: bool = False) -> ToolCall:
        if not isinstance(name, str) or not name:
            raise TypeError("a tool call has no name")
        call = ToolCall(str(call_id or ""), name, args, self._mark(), hosted=hosted)
        if not hosted:
            is_absent = self._offer.is_whole and name not in self._offer.schemas
            call.schema = "absent" if is_absent else self._schemas.get(name)
        reply.calls.append(call)
        self.pending.append(call)
        return call

    def awaiting(self, call_id: object, name: object = None) -> ToolCall | None:
        """Ids are reused and may be missing, so a result is for the first call that fits in the latest reply."""
        if call_id:
            fitting = [call for call in self.pending if call.id == str(call_id)]
        else:
            fitting = [call for call in self.pending if name in (None, call.name)]
        latest = self.replies[-1].first.position if self.replies else 0
        return next((call for call in fitting if call.asked.position > latest), fitting[-1] if fitting else None)

    def answer(self, call: ToolCall | None, result: object, failed: bool = False) -> None:
        now, self._open = self._mark(), None
        if call is None:
            self.transcript.skip(*_STRAY_RESULT)
            return
        self.pending = [each for each in self.pending if each is not call]
        call.answered, call.result, call.failed = now, result, call.failed or failed

    def finish(self, call: ToolCall, failed: bool, output: object = None) -> None:
        """The end of a call that went on after its result."""
        if call.running:
            call.answered, call.running, call.failed = self._mark(), False, failed
            self.add_output(call, output)

    def add_output(self, call: ToolCall, output: object) -> None:
        if isinstance(output, str) and output:
            call.result = f"{call.result}\n{output}" if call.result else output

    def add_inner(self, script: ToolCall, name: str, args: object, result: object, failed: bool) -> ToolCall:
        """A call that a script made. Only its end is logged, so it starts at whatever came before."""
        before, now = self.end, self._mark()
        call = ToolCall(script.id, name, args, now._replace(position=before.position), now, result, failed)
        script.inner.append(call)
        return call

    def spend(self, usage: dict[str, float], model: str | None = None) -> Reply:
        """A model call that is no turn of the conversation, such as a compaction."""
        now = self._mark()
        reply = Reply(now, now, now, None, [], usage=usage, model=model or self.model)
        self.side_calls.append(reply)
        return reply


def needs_offers(projection: Projection) -> bool:
    return "tracekit.schema" in projection.attributes


def start_run(run: str, first: Json, facts: Record | None = None, time: object = None) -> Agent:
    """The main agent of a new transcript."""
    transcript = Transcript(run, facts)
    transcript.move_to(first, time)
    return Agent(transcript)


def _time(written: object) -> int | None:
    """None for a time that cannot be read: the transcript's order does not depend on it."""
    with suppress(*SHAPE_ERRORS):
        if isinstance(written, int | float):
            written *= next((unit for unit in (10**9, 10**6, 10**3) if written * unit < 10**19), 1)
        if written and (time := nanoseconds(written)) >= _EARLIEST:
            return time
    return None


def plain_values(record: object) -> dict[str, object]:
    """What may be a fact about a run, such as its reward."""
    items = record.items() if isinstance(record, dict) else ()
    return {key: value for key, value in items if isinstance(value, str | int | float)}


def spans_of(transcript: Transcript) -> Iterator[Item]:
    """One span for each agent, model call and tool call that ran."""
    known = [time for time in transcript.times if time is not None]
    # One time on every message is the time of the export, or a placeholder.
    if timed := len(set(known)) > 1:
        # Each point comes after the one before it, even if the clock is coarse or goes backwards.
        written = [known[0], *(time or 0 for time in transcript.times[1:])]
        times = list(accumulate(written, lambda before, time: max(before + _TIMED_GAP, time)))
    else:
        times = [_UNTIMED_GAP * (position + 1) for position in range(len(transcript.times))]
    uses: Counter[str] = Counter()
    call_ids: dict[Position, str] = {}

    def span(
        role: str, name: str, parent: str | None, at: Position, start: Position, end: Position, data: Record
    ) -> Span:
        key = f"{role}:{at.key}"
        uses[key] += 1
        return Span(
            trace=transcript.run,
            id=f"{key}:{uses[key]}",
            parent=parent,
            name=name,
            start=times[start.position],
            end=times[end.position],
            timed=timed,
            attributes={key: value for key, value in data.items() if value is not None} | {"tracekit.role": role},
            line=at.line,
        )

    def history(reply: Reply, *content: object) -> dict[str, object]:
        """What tells a copy in another session, whose records have other ids and times."""
        if reply.origin is None:
            return {}
        key = blake2b(repr((reply.origin, content)).encode(), digest_size=8).hexdigest()
        uses[key] += 1
        return {"tracekit.history": f"{key}:{uses[key]}", "tracekit.copied": reply.copied}

    shows_results = _shows_results(transcript)
    for agent in transcript.agents:
        parent = call_ids.get(agent.parent.asked) if isinstance(agent.parent, ToolCall) else agent.parent
        is_main = agent.parent is None
        facts = transcript.facts | _ending(agent) if is_main else {}
        facts = facts | {"tracekit.messages": agent.unanswered or None}
        facts |= {"tracekit.score": facts.get("reward"), "tracekit.task": facts.get("task_id")}
        root = span("agent", agent.name, parent, agent.start, agent.start, agent.end, facts)
        last_failed = any(reply.failed for reply in agent.replies[-1:])
        root.failed = is_main and (transcript.failed or transcript.limit is not None or last_failed)
        yield root
        for reply in agent.side_calls:
            data = _of_reply(reply) | history(reply, reply.usage) | {"tracekit.said": None}
            yield span("model", "chat", root.id, reply.first, reply.start, reply.end, data)
        user_text = holder = None
        for reply, following in zip_longest(agent.replies, agent.replies[1:]):
            # A text may be long, so one span holds it and the others name that span.
            is_new = reply.user_text is not user_text
            data = _of_reply(reply) | ({"user.text": reply.user_text} if is_new else {"tracekit.prompt": holder})
            data["tracekit.stop_reason"] = None if agent.unanswered else reply.stop_reason
            data["tracekit.lost"] = _lost(reply, following, shows_results)
            asked = [(call.id, call.args) for call in reply.calls]
            data |= history(reply, reply.running_total or reply.usage, reply.texts, asked)
            model = span("model", "chat", root.id, reply.first, reply.start, reply.end, data)
            model.failed = reply.failed
            user_text, holder = reply.user_text, model.id if is_new else holder
            yield model
            for call, is_inner in _steps_of(reply):
                if call.answered:
                    data = _of_call(call, model.id, holder) | history(reply, call.id, call.name, call.args)
                    data["tracekit.batch"] = model.id if len(reply.calls) > 1 and not is_inner else None
                    tool = span("tool", call.name, root.id, call.asked, max(call.asked, reply.end), call.answered, data)
                    tool.id = call_ids[call.asked] = call.span_id or tool.id
                    tool.failed, tool.end = call.failed, None if call.running else tool.end
                    yield tool
            transcript.skip("script", "whose calls are the steps", sum(call.replaced for call in reply.calls))
        transcript.skip("tool call", "with no result, so not known to have run", len(agent.pending))
    yield from transcript.faults
    yield from (Skipped(noun, why, number) for (noun, why), number in transcript.skipped.items() if number)


def _ending(agent: Agent) -> dict[str, object]:
    """A log that stops after a call or a question may have been cut off, and one that stops after an answer was not."""
    has_answered = not agent.unanswered and any(not (last.calls or last.failed) for last in agent.replies[-1:])
    return {"tracekit.limit": agent.transcript.limit, "tracekit.ended": agent.transcript.ended or has_answered}


def _shows_results(transcript: Transcript) -> bool:
    """Whether a call with no result had none. A record that was not understood may be that result."""
    if transcript.faults or transcript.skipped[_STRAY_RESULT]:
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
    return [call.name for call in awaited if value_at(call.args, ["run_in_background"]) is not True]


def _steps_of(reply: Reply) -> Iterator[tuple[ToolCall, bool]]:
    """Each call, and whether a script made it."""
    for call in reply.calls:
        if not call.replaced:
            yield call, False
        yield from ((each, True) for each in call.inner)


def _of_reply(reply: Reply) -> dict[str, object]:
    return {
        **{f"gen_ai.usage.{name}": amount for name, amount in reply.usage.items()},
        "gen_ai.response.model": reply.model,
        "tracekit.asked": reply.calls[0].name if reply.calls and not reply.cancelled else None,
        "tracekit.messages": reply.heard or None,
        "tracekit.said": "\n".join(filter(str.strip, reply.texts)),
    }


def _of_call(call: ToolCall, reply_id: str, holder: str | None) -> dict[str, object]:
    return {
        "tracekit.args": call.args,
        "tracekit.without_args": (call.args is None and not call.args_lost) or None,
        "tracekit.result": call.result,
        "tracekit.schema": call.schema,
        "tracekit.reply": reply_id,
        "tracekit.prompt": holder,
    }
