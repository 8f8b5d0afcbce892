"""What every transcript comes down to: an agent's replies, the calls in them, and their results."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

from tracekit.read.documents import Json
from tracekit.read.formats.format import SHAPE_ERRORS, shape_fault
from tracekit.read.items import Fault
from tracekit.read.times import nanoseconds

Record = Mapping[str, Any]
_EARLIEST = 10**18  # 2001. What lies before it is a placeholder.


class Position(NamedTuple):
    """A point in a transcript."""

    position: int
    line: int
    key: str
    """Made from the record's content, so that a copy in another file has the same."""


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


@dataclass
class Reply:
    """One model call."""

    start: Position
    first: Position
    end: Position
    user_text: str | None
    calls: list[ToolCall] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    model: str | None = None
    failed: bool = False
    cancelled: bool = False


class Transcript:
    """One run, as far as one file holds it."""

    def __init__(self, run: str, facts: Record | None = None) -> None:
        self.run = run
        self.facts = dict(facts or {})
        self.agents: list[Agent] = []
        self.times: list[int | None] = []
        self.faults: list[Fault] = []
        self.skipped: Counter[tuple[str, str]] = Counter()
        self._record = Json(b"", 0)
        self._time: int | None = None

    def read_record(self, noun: str, value: Json, read: Callable[[Record], object]) -> None:
        """Reads one record. If it has the wrong shape that is a fault, and the rest of the run is kept."""
        try:
            self.move_to(value, value.value.get("timestamp"))
            read(value.value)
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

    def offer(self, tools: object) -> None:
        if isinstance(tools, list):
            self.skip("tool definition", "offered to the model", len(tools))


class Agent:
    """One side of one conversation. A sub-agent's `parent` is the call that started it, or that call's span id."""

    def __init__(self, transcript: Transcript, name: str, parent: ToolCall | str | None = None) -> None:
        self.transcript = transcript
        self.name = name
        self.parent = parent
        self.model: str | None = None
        self.replies: list[Reply] = []
        self.pending: list[ToolCall] = []
        self.start = self.end = transcript.mark()
        self._user_text: str | None = None
        self._open: Reply | None = None
        self._by_id: dict[str, Reply] = {}
        transcript.agents.append(self)

    def _mark(self) -> Position:
        self.end = self.transcript.mark()
        return self.end

    def receive(self, text: str | None) -> None:
        """A message to the agent. `text` is None if no person wrote it."""
        self._mark()
        self._open = None
        if text is not None and self.parent is None:
            self._user_text = text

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
            self._open = Reply(before, now, now, self._user_text, model=self.model)
            self.replies.append(self._open)
        elif not any(call.answered for call in self._open.calls):
            self._open.end = now
        return self._open

    def ask(self, reply: Reply, call_id: object, name: object, args: object) -> ToolCall:
        if not isinstance(name, str) or not name:
            raise TypeError("a tool call has no name")
        call = ToolCall(str(call_id or ""), name, args, self._mark())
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
            self.transcript.skip("tool result", "with no call before it")
            return
        self.pending = [each for each in self.pending if each is not call]
        call.answered, call.result, call.failed = now, result, call.failed or failed


def _time(written: object) -> int | None:
    """None for a time that cannot be read: the transcript's order does not depend on it."""
    with suppress(*SHAPE_ERRORS):
        if isinstance(written, int | float):
            written *= next((unit for unit in (10**9, 10**6, 10**3) if written * unit < 10**19), 1)
        if written and (time := nanoseconds(written)) >= _EARLIEST:
            return time
    return None


def plain_values(record: Record) -> dict[str, object]:
    """What may be a fact about a run, such as its reward."""
    return {key: value for key, value in record.items() if isinstance(value, str | int | float)}
