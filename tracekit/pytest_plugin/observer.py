"""Captures one test's spans, and writes the text for its failure."""

from collections.abc import Iterable

import pytest

from tracekit.api.runs import Run
from tracekit.errors import TracekitError
from tracekit.pytest_plugin.capture import Capture
from tracekit.pytest_plugin.recorded import Traces
from tracekit.wording import listing, visible

_MAX_TIMELINES = 3
_EARLIER = pytest.StashKey[set[int]]()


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
