"""Finding which stored traces and transition events belong to one run."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from tracekit.execute.decode import projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.rules.machine import Machine
from tracekit.steps.activities import DATA
from tracekit.steps.dialects import DIALECTS
from tracekit.steps.dialects.dialect import At, Source
from tracekit.steps.events.fields import describe_events
from tracekit.steps.spans.correlation import correlation_keys
from tracekit.steps.spans.describe import describe_spans


class Correlations(NamedTuple):
    shared: list[tuple[str, str, str]]
    """A trace, a kind of correlation key, and a value that the trace may have in common with others."""
    binding: list[tuple[str, str]]
    """A trace, and a kind of key that joins it to others. A conversation id does so only after an interrupt."""
    events: list[tuple[str, int]]
    """A run of transition events, and the line of a message that has some of them."""


class Correlator:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self.has_seen_binding = False
        """Until a trace is seen that may be resumed, the ids of calls and conversations need not be decoded."""
        self._traces = [rules.trace for rules in machines]
        self._projection = projection_for(machines, OutputNeeds())
        self._kinds = {
            kind: correlation
            for trace in self._traces
            for kind, correlation in correlation_keys(trace, "trace").items()
        }
        self._fields = [kind.removeprefix(DATA) for kind in self._kinds if kind.startswith(DATA)]
        self._binding_patterns = _key_patterns(correlation.binds for correlation in self._kinds.values())
        self._value_patterns = _key_patterns(correlation.value for correlation in self._kinds.values())

    def may_correlate(self, messages: Sequence[bytes]) -> list[bool]:
        """Decoding attributes is most of the work, so messages that name none of the keys are skipped."""
        if self._fields:
            return [True] * len(messages)
        patterns = self._binding_patterns + (self._value_patterns if self.has_seen_binding else [])
        return pl.Series([each.decode("latin-1") for each in messages]).str.contains_any(patterns).to_list()

    def find(self, path: str) -> Correlations:
        correlations, diagnostics = Correlations([], [], []), ReadDiagnostics([path])
        for batch in Inputs.of(path).read(self._projection, diagnostics):
            if batch.kind == "events":
                for trace in self._traces:
                    events = describe_events(batch.rows, trace, [], diagnostics)
                    run = pl.col("run").cast(pl.String).fill_null(path) if "run" in events.columns else pl.lit(path)
                    correlations.events.extend(events.select(run.alias("run"), "line").unique().rows())
                continue
            spans = describe_spans(batch.rows, self._fields)
            for kind, correlation in self._kinds.items():
                found = spans.select(
                    "trace", kind=pl.lit(kind), value=correlation.value.cast(pl.String), binds=correlation.binds
                )
                correlations.shared.extend(found.drop("binds").drop_nulls().unique().rows())
                correlations.binding.extend(found.filter("binds").select("trace", "kind").unique().rows())
        self.has_seen_binding |= bool(correlations.binding)
        return correlations


def _key_patterns(facts: Iterable[pl.Expr]) -> list[str]:
    """How the attributes behind these facts look in a message: after their length, or in quotes."""
    sources = [source for fact in facts for column in fact.meta.root_names() for source in _sources(column)]
    keys = {each.beside or each.key if isinstance(each, At) else each for each in sources}
    return [pattern for key in keys for pattern in (chr(len(key)) + key, f'"{key}"')]


def _sources(column: str) -> list[Source]:
    if column == "status":
        return [source for dialect in DIALECTS for marks in dialect.interrupted for source in marks]
    return [source for dialect in DIALECTS for source in getattr(dialect, column, ())]
