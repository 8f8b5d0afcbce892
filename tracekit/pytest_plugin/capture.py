"""The spans that begin in this process while a test runs.

The global provider can be set only once, and a provider that is handed to an instrumentor cannot be found at all.
So nothing is registered: for the length of the test, the tracer classes themselves are patched.
"""

from typing import Any

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, Tracer, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, Sampler, SamplingResult


class Capture:
    """`earlier` holds the ids of other tests' spans, and gains this test's when it stops."""

    def __init__(self, earlier: set[int]) -> None:
        self.paused = False
        self.started: list[ReadableSpan] = []
        self._earlier = earlier
        self._patches = pytest.MonkeyPatch()

    def start(self) -> None:
        start_span, proxied = Tracer.start_span, vars(trace.ProxyTracer)["_tracer"]
        fallback = TracerProvider(ALWAYS_ON, shutdown_on_exit=False)

        def start_recorded_span(tracer: Tracer, *args: Any, **kwargs: Any) -> trace.Span:
            recording: Any = _RecordingTracer(tracer)
            span = start_span(recording, *args, **kwargs)
            if isinstance(span, ReadableSpan) and not self.paused:
                self._keep(span)
            return span

        def real_or_fallback(proxy: trace.ProxyTracer) -> trace.Tracer:
            # The proxy must not remember the fallback: the application may yet set its provider.
            real: trace.Tracer = proxied.fget(proxy)
            if not isinstance(real, trace.NoOpTracer):
                return real
            return fallback.get_tracer(proxy._instrumenting_module_name, proxy._instrumenting_library_version)

        self._patches.setattr(Tracer, "start_span", start_recorded_span)
        self._patches.setattr(trace.ProxyTracer, "_tracer", property(real_or_fallback))

    def stop(self) -> None:
        self._patches.undo()
        self._earlier.update(span.context.span_id for span in self.started)

    def _keep(self, span: ReadableSpan) -> None:
        if span.parent and span.parent.span_id in self._earlier:  # Work that another test left running.
            self._earlier.add(span.context.span_id)
        else:
            self.started.append(span)


class _RecordingTracer:
    """A tracer with another sampler. The tracer itself is shared between threads, so it is not changed."""

    def __init__(self, tracer: Tracer) -> None:
        self._original = tracer
        self.sampler = _RecordAll(tracer.sampler)

    def __getattr__(self, name: str) -> object:
        return getattr(self._original, name)


class _RecordAll(Sampler):
    """What the application would drop is recorded but not sampled, so its exporters still do not get it."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler

    def should_sample(
        self, context: Any, trace_id: int, name: str, kind: Any = None, attributes: Any = None, *more: Any
    ) -> SamplingResult:
        result = self._sampler.should_sample(context, trace_id, name, kind, attributes, *more)
        if result.decision is not Decision.DROP:
            return result
        return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)

    def get_description(self) -> str:
        return self._sampler.get_description()
