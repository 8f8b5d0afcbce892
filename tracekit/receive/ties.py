"""What may make several traces and events one run. It errs towards too much: `check` draws the real lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tracekit.execute.intake import wanted_by
from tracekit.execute.options import Extras
from tracekit.read.inputs import Inputs
from tracekit.read.ledger import Ledger
from tracekit.rules.machine import Machine
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA
from tracekit.steps.dialects import DIALECTS
from tracekit.steps.dialects.dialect import At
from tracekit.steps.events import describe_events
from tracekit.steps.spans import describe_spans

_BY_RESUMPTION = ("conversation", "call_id", "visit", "continues")


def _signs(*fields: str) -> list[str]:
    """How the keys of these fields of the dialects look in a message: after their length, or in quotes."""
    sources = [source for dialect in DIALECTS for name in fields for source in getattr(dialect, name)]
    sources += [source for dialect in DIALECTS for marks in dialect.interrupted for source in marks]
    keys = {each.beside or each.key if isinstance(each, At) else each for each in sources}
    return [sign for key in keys for sign in (chr(len(key)) + key, f'"{key}"')]


_OF_A_PAUSE, _OF_A_TIE = _signs("round", "continues"), _signs("round", *_BY_RESUMPTION)


class Ties(NamedTuple):
    shared: list[tuple[str, str]]
    """A trace, and a value that it may have in common with others."""
    binding: list[str]
    """The traces whose values do tie them to others. A conversation with no interrupt is many runs."""
    events: list[tuple[str, int]]
    """A run of transition events, and the line of a message that has some of them."""


class TieFinder:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self.has_met_binding = False
        """Until some trace may be resumed, the ids of calls and conversations tie nothing."""
        self._traces = [rules.trace for rules in machines]
        self._wanted = wanted_by(machines, Extras())
        self._runs = {trace.run for trace in self._traces} - {"trace"}
        self._fields = [own_path(run) for run in self._runs if run not in (None, "conversation") and run]

    def may_find(self, messages: Sequence[bytes]) -> list[bool]:
        """Decoding attributes is most of the work, so messages that name none of the keys are spared it."""
        if self._runs != {None}:
            return [bool(self._runs)] * len(messages)
        signs = _OF_A_TIE if self.has_met_binding else _OF_A_PAUSE
        return pl.Series([each.decode("latin-1") for each in messages]).str.contains_any(signs).to_list()

    def find(self, path: str) -> Ties:
        ties, ledger = Ties([], [], []), Ledger([path])
        for batch in Inputs.of(path).read(self._wanted, ledger):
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
        self.has_met_binding |= bool(ties.binding)
        return ties

    def _columns(self) -> Iterator[pl.Expr]:
        if None in self._runs:
            yield from map(pl.col, _BY_RESUMPTION)
        elif "conversation" in self._runs:
            yield pl.col("conversation")
        yield from (pl.col(DATA + field) for field in self._fields)
