"""What one set of rules needs from the input, and the rows that it takes in."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracekit.read.batches import Batch, Kind
from tracekit.read.ledger import Ledger
from tracekit.read.wanted import Wanted, roots
from tracekit.rules.machine import Machine
from tracekit.steps.event_runs import event_activities, with_runs
from tracekit.steps.events import describe_events
from tracekit.steps.levels import ATTRIBUTE, may_be_loop
from tracekit.steps.spans import attribute_keys, describe_spans
from tracekit.steps.traces import span_activities


@dataclass(frozen=True)
class Extras:
    """What an output needs beyond what the rules do."""

    cost: bool = False


def data_paths(rules: Machine) -> list[str]:
    """The values that are kept for each step."""
    trace, paths = rules.trace, []
    if trace.run not in (None, "trace", "conversation"):
        paths.append(str(trace.run))
    if trace.level and trace.level.startswith(ATTRIBUTE):
        paths.append(trace.level.removeprefix(ATTRIBUTE))
    return list(dict.fromkeys(paths))


def wanted_by(machines: Sequence[Machine]) -> Wanted:
    data = [path for rules in machines for path in data_paths(rules)]
    fields = [(field, path) for rules in machines for field, path in rules.trace.fields.items()]
    levels = [rules.trace.level or "" for rules in machines]
    states = [path for field, path in fields if field in ("state", "to")]
    return Wanted(
        attributes=attribute_keys(data, loop=any(map(may_be_loop, machines))),
        named=roots([*data, *(path for _, path in fields)]),
        state_keys=roots(
            [*states, *(level.removeprefix(ATTRIBUTE) for level in levels if level.startswith(ATTRIBUTE))]
        ),
    )


class Intake:
    def __init__(self, rules: Machine, ledger: Ledger) -> None:
        self.rules = rules
        self.ledger = ledger.branch()
        self._data = data_paths(rules)
        self._rows: dict[Kind, list[pl.DataFrame]] = {}

    def add(self, batch: Batch) -> None:
        if batch.kind == "events":
            rows = describe_events(batch.rows, self.rules.trace, self._data, self.ledger)
        else:
            rows = describe_spans(batch.rows, self._data)
        self._rows.setdefault(batch.kind, []).append(rows)

    def activities(self) -> dict[Kind, pl.DataFrame]:
        found: dict[Kind, pl.DataFrame] = {}
        trace = self.rules.trace
        if "spans" in self._rows:
            found["spans"] = span_activities(pl.concat(self._rows.pop("spans"), rechunk=True), trace, self.ledger)
        if "events" in self._rows:
            events = with_runs(pl.concat(self._rows.pop("events"), how="diagonal", rechunk=True), trace, self.ledger)
            if not events.is_empty():
                found["events"] = event_activities(events)
        return found
