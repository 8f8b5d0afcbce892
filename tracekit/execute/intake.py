"""What one set of rules needs from the input, and the rows that it takes in."""

from collections.abc import Iterator, Sequence

import polars as pl

from tracekit.execute.options import Extras
from tracekit.frames import has_any
from tracekit.read.batches import Batch, Kind
from tracekit.read.fields import CONVERTED, RECORDED
from tracekit.read.ledger import Ledger
from tracekit.read.wanted import Wanted, roots
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE, data_paths, field_of
from tracekit.steps.converted import describe_converted
from tracekit.steps.events import describe_events, other_keys
from tracekit.steps.levels import may_be_loop
from tracekit.steps.record import describe_record
from tracekit.steps.spans import SPAN_EVENTS, attribute_keys, describe_spans, dialects_in

_CONVERTED_COLUMN, _RECORD_COLUMN = "@" + CONVERTED[0], "@" + RECORDED[0]


def paths_for(rules: Machine, extras: Extras) -> list[str]:
    return list(dict.fromkeys([*data_paths(rules), *extras.paths]))


def wanted_by(machines: Sequence[Machine], extras: Extras) -> Wanted:
    data = [path for rules in machines for path in data_paths(rules)] + extras.paths
    fields = [(field, path) for rules in machines for field, path in rules.trace.fields.items()]
    levels = [rules.trace.level or "" for rules in machines]
    states = [path for field, path in fields if field in ("state", "to")]
    return Wanted(
        attributes=attribute_keys(data, loop=any(may_be_loop(each) for rules in machines for each in rules.family)),
        everything=extras.content,
        span_events=SPAN_EVENTS,
        time_keys=frozenset(path for field, path in fields if field in ("time", "end")),
        named=roots([*map(field_of, data), *(path for _, path in fields)]),
        state_keys=roots(
            [*states, *(level.removeprefix(ATTRIBUTE) for level in levels if level.startswith(ATTRIBUTE))]
        ),
    )


def _parted(rows: pl.DataFrame, column: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    marked = rows[column].is_not_null()
    return rows.filter(marked), rows.filter(~marked)


def described(batch: Batch, rules: Machine, extras: Extras, ledger: Ledger) -> Iterator[tuple[Kind, pl.DataFrame]]:
    """The batch's rows with our own columns in place of its text."""
    rows, data = batch.rows, paths_for(rules, extras)
    if batch.kind == "spans":
        ledger.dialects |= dialects_in(rows) if extras.dialects else set()
        yield "spans", describe_spans(rows, data)
        return
    if has_any(rows, _CONVERTED_COLUMN):
        converted, rows = _parted(rows, _CONVERTED_COLUMN)
        yield "steps", describe_converted(converted, ledger)
    if has_any(rows, _RECORD_COLUMN):
        recorded, rows = _parted(rows, _RECORD_COLUMN)
        yield "events", describe_record(recorded, dict.fromkeys([*data, *["data"] * extras.content]), ledger)
    if len(rows):
        others = other_keys(rows, rules.trace) if extras.content else []
        yield "events", describe_events(rows, rules.trace, dict.fromkeys([*data, *others]), ledger)
