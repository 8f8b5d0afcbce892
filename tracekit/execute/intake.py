"""What one set of rules needs from the input, and the rows that it takes in."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracekit.conditions.names import PAYLOADS
from tracekit.frames import has_any
from tracekit.read.batches import Batch, Kind
from tracekit.read.fields import CONVERTED, RECORDED
from tracekit.read.ledger import Ledger
from tracekit.read.wanted import Wanted, roots
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE, data_paths, field_of, own_path
from tracekit.steps.converted import converted_activities, describe_converted
from tracekit.steps.data import carried, with_hidden_failures
from tracekit.steps.event_runs import event_activities, with_runs
from tracekit.steps.events import describe_events, other_keys
from tracekit.steps.levels import may_be_loop
from tracekit.steps.record import describe_record
from tracekit.steps.spans import SPAN_EVENTS, attribute_keys, describe_spans, dialects_in
from tracekit.steps.splits import CALENDAR
from tracekit.steps.traces import span_activities
from tracekit.wording import listing

_CONVERTED_COLUMN, _RECORD_COLUMN = "@" + CONVERTED[0], "@" + RECORDED[0]


@dataclass(frozen=True)
class Extras:
    """What an output needs beyond what the rules do."""

    cost: bool = False
    by: str | None = None
    """A field that splits the runs into groups."""
    content: bool = False
    """Arguments, results and all other data, and not only the values that rules name."""
    details: bool = False
    """What a converted table needs."""
    dialects: bool = False
    """The names of the frameworks that were met."""

    @property
    def paths(self) -> list[str]:
        by = [own_path(self.by)] if self.by and self.by not in CALENDAR else []
        return [*by, *(PAYLOADS if self.content else ())]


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


class Intake:
    def __init__(self, rules: Machine, extras: Extras, ledger: Ledger) -> None:
        self.rules = rules
        self.ledger = ledger.branch()
        self._data = list(dict.fromkeys([*data_paths(rules), *extras.paths]))
        self._extras = extras
        self.converted_at: str | None = None
        """The level at which a converted table was made."""
        self._rows: dict[Kind, list[pl.DataFrame]] = {}

    def add(self, batch: Batch) -> None:
        rows = batch.rows
        if batch.kind == "spans":
            self._keep("spans", describe_spans(rows, self._data))
            self.ledger.dialects |= dialects_in(rows) if self._extras.dialects else set()
            return
        if has_any(rows, _CONVERTED_COLUMN):
            converted, rows = _parted(rows, _CONVERTED_COLUMN)
            self._keep("steps", describe_converted(converted, self.ledger))
        if has_any(rows, _RECORD_COLUMN):
            recorded, rows = _parted(rows, _RECORD_COLUMN)
            data = dict.fromkeys([*self._data, *(["data"] if self._extras.content else ())])
            self._keep("events", describe_record(recorded, data, self.ledger))
        if len(rows):
            data = dict.fromkeys([*self._data, *(other_keys(rows, self.rules.trace) if self._extras.content else ())])
            self._keep("events", describe_events(rows, self.rules.trace, data, self.ledger))

    def _keep(self, kind: Kind, rows: pl.DataFrame) -> None:
        self._rows.setdefault(kind, []).append(rows)

    def activities(self) -> dict[Kind, pl.DataFrame]:
        found: dict[Kind, pl.DataFrame] = {}
        trace = self.rules.trace
        if "spans" in self._rows:
            found["spans"] = span_activities(pl.concat(self._rows.pop("spans"), rechunk=True), trace, self.ledger)
        if "events" in self._rows:
            events = with_runs(pl.concat(self._rows.pop("events"), how="diagonal", rechunk=True), trace, self.ledger)
            if not events.is_empty():
                found["events"] = event_activities(events)
        if "steps" in self._rows:
            rows = pl.concat(self._rows.pop("steps"), rechunk=True)
            found["steps"], self.converted_at = converted_activities(rows, self._data, self.ledger)
        return {kind: self._with_conditions(carried(activities)) for kind, activities in found.items()}

    def _with_conditions(self, activities: pl.DataFrame) -> pl.DataFrame:
        if (condition := self.rules.trace.error_when) is None:
            return activities
        activities, judged = with_hidden_failures(activities, condition)
        if not judged:
            self.ledger.notes.append(
                f"`error_when` could not be judged: no step records {listing(condition.names, 'and')}"
            )
        return activities
