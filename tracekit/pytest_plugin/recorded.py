"""One test's runs: what the `traces` fixture gives, and the text for a failure."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import pytest
from opentelemetry.sdk.trace import ReadableSpan

from tracekit.api.runs import Run, Runs, load
from tracekit.errors import TracekitError
from tracekit.pytest_plugin.capture import Capture
from tracekit.pytest_plugin.options import marked_options, with_loaded_rules
from tracekit.wording import listing, visible

_MAX_TIMELINES = 3
_EARLIER = pytest.StashKey[set[int]]()


class Traces:
    """The `traces` fixture of pytest, with the test's runs so far.

    It has every attribute and method of `Runs`, and is updated as spans end.
    """

    def __init__(self, item: pytest.Item, capture: Capture) -> None:
        self._item = item
        self._capture = capture
        self._options = marked_options(item)
        self._latest: tuple[int, Runs] | None = None

    @property
    def spans(self) -> list[ReadableSpan]:
        """The test's finished spans."""
        return [span for span in self._capture.started if span.end_time is not None]

    def load(self, rules: object = None, **options: Any) -> Runs:
        """Check the runs so far with other rules, or other options of `tracekit.load`, than the test's marker gives."""
        __tracebackhide__ = True
        given = self._options | options | ({} if rules is None else {"rules": rules})
        return _load(self.spans, with_loaded_rules(self._item, given))

    def _runs(self) -> Runs:
        __tracebackhide__ = True
        spans = self.spans
        if self._latest is None or self._latest[0] != len(spans):
            self._latest = len(spans), _load(spans, self._options)
        return self._latest[1]

    def __getattr__(self, name: str) -> Any:
        __tracebackhide__ = True
        if name.startswith("_") or not hasattr(Runs, name):
            raise AttributeError(f"'Traces' object has no attribute '{name}'")
        return getattr(self._runs(), name)

    def __len__(self) -> int:
        return len(self._runs()) if self.spans else 0

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs() if self.spans else ())

    def __getitem__(self, run: str) -> Run:
        return self._runs()[run]

    def __repr__(self) -> str:
        return f"<Traces: {len(self.spans)} finished spans>"


def _load(spans: list[ReadableSpan], options: dict[str, Any]) -> Runs:
    __tracebackhide__ = True
    if spans:
        return load(spans, **options)
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        raise TracekitError("the test emitted no run: OTEL_SDK_DISABLED turns spans off; unset it")
    raise TracekitError(
        "the test emitted no run: no span began and ended in it; "
        "turn on the framework's OpenTelemetry instrumentation in conftest.py, and run the agent in this process"
    )


class Observer:
    def __init__(self, item: pytest.Item) -> None:
        self.capture = Capture(item.config.stash.setdefault(_EARLIER, set()))
        self.traces = Traces(item, self.capture)
        self.has_failed_test = False

    def failure_message(self) -> str | None:
        """Why the test must fail, if it must."""
        try:
            self.traces.assert_valid()
        except TracekitError as error:
            return f"tracekit: {error}"
        except AssertionError as findings:
            blamed = set(self.traces.findings.filter(severity="error")["run"])
            timelines = _timelines(run for run in self.traces if run.id in blamed)
            notes = [f"note: {visible(each)}" for each in self.traces.notes]
            return "\n\n".join(filter(None, [str(findings).strip(), timelines, "\n".join(notes)]))
        return None

    def describe_runs(self) -> str:
        """What the agent did, for a test that failed by itself."""
        try:
            timelines = _timelines(self.traces)
        except TracekitError as error:
            return str(error)
        return (self.failure_message() if timelines and not self.traces.findings.is_empty() else None) or timelines

    def unfinished_warning(self, since: int) -> str | None:
        """`since` passes over the spans of fixtures, which may rightly last until teardown."""
        names = [visible(span.name) for span in self.capture.started[since:] if span.end_time is None]
        if not names:
            return None
        shown = listing(dict.fromkeys(names), "and")
        return f"tracekit did not check spans that had not ended ({shown}); wait for the agent before the test returns"


def _timelines(runs: Iterable[Run]) -> str:
    listed = list(runs)
    more = [f"... and {len(listed) - _MAX_TIMELINES} more"] if len(listed) > _MAX_TIMELINES else []
    return "\n\n".join([*(run.timeline() for run in listed[:_MAX_TIMELINES]), *more])
