"""What may make several traces and events one run. It errs towards too much: `check` draws the real lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tracekit.execute.intake import Extras, wanted_by
from tracekit.read.inputs import Inputs
from tracekit.read.ledger import Ledger
from tracekit.receive.messages import Outline
from tracekit.rules.machine import Machine
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA
from tracekit.steps.dialects import DIALECTS
from tracekit.steps.dialects.dialect import At
from tracekit.steps.events import describe_events
from tracekit.steps.spans import describe_spans

_BY_RESUMPTION = ("conversation", "call_id", "visit", "continues")
_SOURCES = [source for dialect in DIALECTS for name in _BY_RESUMPTION for source in getattr(dialect, name)]
_SIGNS = {(each.beside or each.key if isinstance(each, At) else each).encode() for each in _SOURCES}
_SIGNS |= {b"tracekit.interrupted", b"n8n.", b"mastra."}


class Ties(NamedTuple):
    shared: list[tuple[str, str]]
    """A trace, and a value that it may have in common with others."""
    binding: list[str]
    """The traces whose values do tie them to others. A conversation with no interrupt is many runs."""
    events: list[tuple[str, int]]
    """A run of transition events, and the line of a message that has some of them."""


class TieFinder:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self._traces = [rules.trace for rules in machines]
        self._wanted = wanted_by(machines, Extras())
        self._runs = {trace.run for trace in self._traces} - {"trace"}
        self._fields = [own_path(run) for run in self._runs if run not in (None, "conversation") and run]

    def may_find(self, message: bytes, outline: Outline) -> bool:
        """Decoding attributes is most of the work, so a message that can hold no tie is spared it."""
        if outline.has_events or self._runs - {None}:
            return True
        return bool(self._runs) and any(sign in message for sign in _SIGNS)

    def find(self, path: str) -> Ties:
        ties, ledger = Ties([], [], []), Ledger()
        for batch in Inputs(path).read(self._wanted, ledger):
            if batch.kind == "events":
                for trace in self._traces:
                    events = describe_events(batch.rows, trace, [], ledger)
                    run = pl.col("run").cast(pl.String).fill_null(path) if "run" in events.columns else pl.lit(path)
                    ties.events.extend(events.select(run.alias("run"), "line").unique().rows())
            elif self._runs:
                spans = describe_spans(batch.rows, self._fields)
                for column in self._columns():
                    pairs = spans.select("trace", column.cast(pl.String)).drop_nulls().unique()
                    ties.shared.extend(pairs.rows())
                goes_on = pl.any_horizontal(
                    pl.col("status") == "interrupted", pl.col("round", "continues").is_not_null()
                )
                ties.binding.extend((spans.filter(goes_on) if self._runs == {None} else spans)["trace"].unique())
        return ties

    def _columns(self) -> Iterator[pl.Expr]:
        if None in self._runs:
            yield from map(pl.col, _BY_RESUMPTION)
        elif "conversation" in self._runs:
            yield pl.col("conversation")
        yield from (pl.col(DATA + field) for field in self._fields)
