"""A live run as spans, for the application's own tracer provider."""

from collections.abc import Iterable

from opentelemetry import context, trace
from opentelemetry.trace import Span, StatusCode

from tracekit.live.finding import Finding
from tracekit.live.run import Call


def has_provider() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


class Spans:
    """They carry no tool or agent attributes, so a framework's own span for the same call is not doubled."""

    def __init__(self, rules: str, run: str) -> None:
        self._tracer = trace.get_tracer("tracekit")
        self._shared = {"tracekit.rules": rules, "tracekit.run": run}
        self._root: Span | None = None
        self._open: dict[int, Span] = {}
        self._lasting: dict[int, Call] = {}

    def begin(self, call: Call) -> None:
        if call.id in self._open:  # It goes on after an interrupt.
            return
        if call.instance is not None:
            for each in [each for each in self._lasting.values() if each.instance is call.instance]:
                self.end(self._lasting.pop(each.id))
        own = {
            "tracekit.state": call.state or call.name,
            "tracekit.from": call.source,
            "tracekit.step": call.number if call.instance else None,
            "actor": call.actor,
            "event": call.event,
        }
        self._open[call.id] = self._start(call.name, own, self._open.get(call.holder.id) if call.holder else None)
        if call.lasts_on:
            self._lasting[call.id] = call

    def enter(self, call_id: int) -> object:
        """Make the step's span the current one, so that what its body emits lies inside it."""
        return context.attach(trace.set_span_in_context(self._open.get(call_id) or trace.get_current_span()))

    def leave(self, token: object) -> None:
        context.detach(token)  # type: ignore[arg-type]

    def end(self, call: Call) -> None:
        if span := self._open.pop(call.id, None):
            if call.failed:
                span.set_status(StatusCode.ERROR)
            span.end()

    def add_finding(self, finding: Finding, refused: str | None = None) -> None:
        own = {
            "tracekit.check": finding.check,
            "tracekit.severity": finding.severity,
            "tracekit.message": finding.message,
            "tracekit.state": finding.state,
            "tracekit.from": finding.source,
            "tracekit.step": finding.step,
            "tracekit.refused": refused,
        }
        self._start("tracekit.finding" if refused is None else "tracekit.refusal", own, None).end()

    def finish(self, waiting: Iterable[Call]) -> None:
        for call in self._lasting.values():
            self.end(call)
        for call in waiting:  # A span that never ends is never sent.
            self.end(call)
        if self._root:
            self._root.end()

    def _start(self, name: str, own: dict[str, str | int | None], parent: Span | None) -> Span:
        if parent is None and not trace.get_current_span().get_span_context().is_valid:
            # With no span around them, the steps would each be a trace, and so a run, of their own.
            parent = self._root = self._root or self._tracer.start_span("tracekit.run", attributes=self._shared)
        attributes = {key: value for key, value in (self._shared | own).items() if value is not None}
        return self._tracer.start_span(
            name, trace.set_span_in_context(parent) if parent else None, attributes=attributes
        )
