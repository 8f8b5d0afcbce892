"""A transcript as spans: one for each agent, model call and tool call that ran."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from tracekit.read.formats.transcripts.transcript import Agent, Position, Record, Reply, ToolCall, Transcript
from tracekit.read.items import Item, Skipped, Span

_TIMED_GAP, _UNTIMED_GAP = 1_000, 10_000_000


def spans_of(transcript: Transcript) -> Iterator[Item]:
    builder = _Builder(transcript)
    for agent in transcript.agents:
        yield from builder.agent(agent)
        transcript.skip("tool call", "with no result, so not known to have run", len(agent.pending))
    yield from transcript.faults
    yield from (Skipped(noun, why, number) for (noun, why), number in transcript.skipped.items() if number)


class _Builder:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        known = [time for time in transcript.times if time is not None]
        # One time on every message is the time of the export, or a placeholder.
        self._timed = len(set(known)) > 1
        if self._timed:
            # Each point comes after the one before it, even if the clock is coarse or goes backwards.
            times = [known[0], *(time or 0 for time in transcript.times[1:])]
            self._times = list(accumulate(times, lambda before, time: max(before + _TIMED_GAP, time)))
        else:
            self._times = [_UNTIMED_GAP * (position + 1) for position in range(len(transcript.times))]
        self._uses: Counter[str] = Counter()
        self._call_ids: dict[Position, str] = {}

    def agent(self, agent: Agent) -> Iterator[Span]:
        parent = self._call_ids.get(agent.parent.asked) if isinstance(agent.parent, ToolCall) else agent.parent
        facts = self._transcript.facts if agent.parent is None else {}
        root = self._span("agent", agent.name, parent, agent.start, agent.start, agent.end, facts)
        yield root
        for reply in agent.replies:
            model = self._model(reply, root.id)
            yield model
            for call in reply.calls:
                if call.answered:
                    yield self._tool(call, call.answered, reply, root.id, model.id)

    def _model(self, reply: Reply, parent: str) -> Span:
        attributes = {
            **{f"gen_ai.usage.{name}": amount for name, amount in reply.usage.items()},
            "gen_ai.response.model": reply.model,
            "tracekit.asked": reply.calls[0].name if reply.calls and not reply.cancelled else None,
            "user.text": reply.user_text,
        }
        span = self._span("model", "chat", parent, reply.first, reply.start, reply.end, attributes)
        span.failed = reply.failed
        return span

    def _tool(self, call: ToolCall, answered: Position, reply: Reply, parent: str, batch: str) -> Span:
        attributes = {
            "tracekit.args": call.args,
            "tracekit.without_args": call.args is None or None,
            "tracekit.result": call.result,
            "tracekit.batch": batch if len(reply.calls) > 1 else None,
            "user.text": reply.user_text,
        }
        span = self._span("tool", call.name, parent, call.asked, max(call.asked, reply.end), answered, attributes)
        span.id = self._call_ids[call.asked] = call.span_id or span.id
        span.failed = call.failed
        return span

    def _span(
        self, role: str, name: str, parent: str | None, at: Position, start: Position, end: Position, attributes: Record
    ) -> Span:
        key = f"{role}:{at.key}"
        self._uses[key] += 1
        return Span(
            trace=self._transcript.run,
            id=f"{key}:{self._uses[key]}",
            parent=parent,
            name=name,
            start=self._times[start.position],
            end=self._times[end.position],
            timed=self._timed,
            attributes={key: value for key, value in attributes.items() if value is not None} | {"tracekit.role": role},
            line=at.line,
        )
