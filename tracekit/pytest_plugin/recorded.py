"""What the `traces` fixture gives."""

import os
from collections.abc import Iterator
from typing import Any

import pytest
from opentelemetry.sdk.trace import ReadableSpan

from tracekit.api.runs import Run, Runs, load
from tracekit.errors import TracekitError
from tracekit.pytest_plugin.capture import Capture
from tracekit.pytest_plugin.options import marked_options, with_loaded_rules


class Traces:
    """The test's runs so far. It has all that `tracekit.Runs` has, and follows the spans as they end."""

    def __init__(self, item: pytest.Item, capture: Capture) -> None:
        self._item = item
        self._capture = capture
        self._options = marked_options(item)
        self._latest: tuple[int, Runs] | None = None

    @property
    def spans(self) -> list[ReadableSpan]:
        """The test's finished spans."""
        return self._capture.finished()

    def load(self, rules: object = None, **options: Any) -> Runs:
        """The runs so far, under other rules or other options of `tracekit.load` than the marker's."""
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
