"""What every transcript comes down to: an agent's replies, the calls in them, and their results."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from xxhash import xxh3_64_hexdigest

from tracekit.read.documents import Json, Line, decode_relaxed
from tracekit.read.formats.format import SHAPE_ERRORS, Record, shape_fault
from tracekit.read.items import Fault
from tracekit.read.projection import Projection
from tracekit.tool_definitions import Offer, offer_of

_NO_RECORD = Line(b"", 0, None)
_NO_OFFER = Offer({}, is_whole=False)
STRAY_RESULT = ("tool result", "with no call before it")

Limit = Literal["steps", "tokens", "cost", "errors", "time", "other"]
Position = int
"""An index into `Transcript.times`. Only the first agent's start is 0."""


class Message(msgspec.Struct, frozen=True, gc=False):
    role: Literal["instructions", "user"]
    text: str


class ToolCall(msgspec.Struct, eq=False, gc=False):
    id: str
    name: str
    args: object
    """If it is `bytes`, it is JSON, which has not been decoded."""
    key: str
    line: int
    asked: Position
    start: Position
    answered: Position | None = None
    result: object = None
    """If it is `bytes`, it is the content of a message as JSON, which has not been decoded."""
    failed: bool = False
    span_id: str | None = None
    """Set where a sub-agent in another file must be able to name this call as its parent."""
    args_lost: bool = False
    running: bool = False
    """It goes on after its result, as in the background, and its end has not been seen."""
    inner: list["ToolCall"] = []
    """The calls that it made, if it is a script."""
    replaced: bool = False
    """`inner` is all that it did, so it is no step itself."""
    hosted: bool = False
    """The provider defines or runs its tool."""
    schema: str | None = None


class Reply(msgspec.Struct, eq=False, gc=False):
    """One model call."""

    key: str
    line: int
    start: Position
    first: Position
    end: Position
    user_text: str | None
    heard: list[Message]
    """What the agent was sent since its last reply, but for results."""
    model: str | None
    texts: list[str] = []
    calls: list[ToolCall] = []
    usage: dict[str, float] = {}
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

    def __init__(self, run: str, projection: Projection, facts: Record | None = None) -> None:
        self.run, self.projection = run, projection
        self.facts = dict(facts or {})
        self.agents: list[Agent] = []
        self.times: list[object] = []
        """As they were written."""
        self.faults: list[Fault] = []
        self.skipped: defaultdict[tuple[str, str], int] = defaultdict(int)
        self.failed = False
        self.limit: Limit | None = None
        """The limit that ended it."""
        self.reads_offers = "tracekit.schema" in projection.attributes
        self.reads_replies = projection.model_calls
        """If not, a reader may leave out all of a reply but its calls."""
        self.ended = False
        """The log says how it ended."""
        self.record: Json | Line = _NO_RECORD
        self.time: object = None
        self._place: tuple[str, int] | None = None

    def read_record(self, noun: str, value: Json | Line, read: Callable[..., object], *arguments: object) -> None:
        """Calls `read(*arguments, record)`. If the record has the wrong shape, the rest of the run is kept."""
        try:
            self.move_to(value, value.value.get("timestamp"))
            read(*arguments, value.value)
        except SHAPE_ERRORS as error:
            self.faults.append(shape_fault(noun, error, value.line))

    def move_to(self, value: Json | Line, time: object = None) -> None:
        self.record, self.time, self._place = value, time, None

    def place(self) -> tuple[str, int]:
        """The current record's key and line. A key comes from the content, so a copy in another file has the same."""
        if self._place is None:
            self._place = xxh3_64_hexdigest(self.record.data.strip()), self.record.line
        return self._place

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
        self._times = transcript.times
        self.key, self.line = transcript.place()
        self.start = self.end = self._mark()
        self._user_text: str | None = None
        self._open: Reply | None = None
        self._by_id: dict[str | None, Reply] = {}
        self._definitions: object = None
        self._offer = _NO_OFFER
        self._schemas: dict[str, str | None] = {}
        transcript.agents.append(self)

    def offer(self, definitions: object) -> None:
        """The tools that the model may ask for from now on."""
        if self.transcript.reads_offers and definitions != self._definitions:
            self._definitions, self._offer = definitions, offer_of(definitions)
            self._schemas |= self._offer.schemas

    def _mark(self) -> Position:
        self.end = end = len(self._times)
        self._times.append(self.transcript.time)
        return end

    def receive(self, text: str | None) -> None:
        """A message to the agent. `text` is None if no person wrote it."""
        self._mark()
        self._open = None
        if text is None:
            return
        if self.parent is None:
            self._user_text = text
        if text and self.parent is None:
            self.unanswered.append(Message("user", text))
        elif text:
            self.instruct(text)

    def instruct(self, text: object) -> None:
        """What a developer, a harness or another agent tells this one."""
        if text and isinstance(text, str):
            self.unanswered.append(Message("instructions", text))

    def reply(self, message_id: str | None = None) -> Reply:
        """A new reply, or the one that this id began on an earlier line."""
        if (reply := self._by_id.get(message_id)) is not None:
            self._open = reply
            return self.current_reply()
        before, (key, line) = self.end, self.transcript.place()
        now = self._mark()
        self._open = reply = Reply(key, line, before, now, now, self._user_text, self.unanswered, self.model)
        self.unanswered = []
        self.replies.append(reply)
        if message_id:
            self._by_id[message_id] = reply
        return reply

    def current_reply(self) -> Reply:
        """The reply that nothing has answered yet, else a new one."""
        if (reply := self._open) is None:
            return self.reply()
        now = self._mark()
        for call in reply.calls:
            if call.answered:
                return reply
        reply.end = now
        return reply

    def ask(self, reply: Reply, call_id: object, name: object, args: object, hosted: bool = False) -> ToolCall:
        if type(name) is not str or not name:
            raise TypeError("a tool call has no name")
        now, (key, line) = self._mark(), self.transcript.place()
        call = ToolCall(call_id if type(call_id) is str else str(call_id or ""), name, args, key, line, now, now)
        if hosted:
            call.hosted = True
        elif self.transcript.reads_offers:
            is_absent = self._offer.is_whole and name not in self._offer.schemas
            call.schema = "absent" if is_absent else self._schemas.get(name)
        reply.calls.append(call)
        self.pending.append(call)
        return call

    def awaiting(self, call_id: object, name: object = None) -> ToolCall | None:
        """Ids are reused and may be missing, so a result is for the first call that fits in the latest reply."""
        if len(self.pending) == 1 and call_id and self.pending[0].id == call_id:
            return self.pending[0]
        latest = self.replies[-1].first if self.replies else 0
        wanted, found = str(call_id) if call_id else None, None
        for call in self.pending:
            if call.id == wanted if wanted else name in (None, call.name):
                found = call
                if call.asked > latest:
                    break
        return found

    def answer(self, call: ToolCall | None, result: object, failed: bool = False) -> None:
        now, self._open = self._mark(), None
        if call is None:
            self.transcript.skip(*STRAY_RESULT)
            return
        if call in self.pending:
            self.pending.remove(call)
        call.answered, call.result = now, result
        if failed:
            call.failed = True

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
        call = ToolCall(script.id, name, args, *self.transcript.place(), now, before, now, result, failed)
        script.inner.append(call)
        return call

    def spend(self, usage: dict[str, float], model: str | None = None) -> Reply:
        """A model call that is no turn of the conversation, such as a compaction."""
        now = self._mark()
        reply = Reply(*self.transcript.place(), now, now, now, None, [], model or self.model, usage=usage)
        self.side_calls.append(reply)
        return reply


def decoded(value: Any) -> Any:
    """A call's arguments or result, whether or not the reader left them as JSON."""
    return decode_relaxed(value) if type(value) is bytes else value


def start_run(
    run: str, first: Json | Line, projection: Projection, facts: Record | None = None, time: object = None
) -> Agent:
    """The main agent of a new transcript."""
    transcript = Transcript(run, projection, facts)
    transcript.move_to(first, time)
    return Agent(transcript)


def plain_values(record: object) -> dict[str, object]:
    """What may be a fact about a run, such as its reward."""
    items = record.items() if isinstance(record, dict) else ()
    return {key: value for key, value in items if isinstance(value, str | int | float)}
