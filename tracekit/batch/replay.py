"""Rules whose queries have no columns. The guard's monitor is run over just the records that they need."""

from collections.abc import Sequence

import polars as pl

from tracekit.batch.columns import Columns
from tracekit.batch.records import SUCCEEDED, fitting
from tracekit.checks.rule import Rule
from tracekit.facts.query import Fold
from tracekit.facts.step import RunStep
from tracekit.live.monitor import Monitor, RuleIndex, Verdict
from tracekit.steps.activities import DATA, data_columns, run_code

_ATTRIBUTES = {
    "id": pl.col("index"),
    "name": pl.col("label"),
    "number": pl.col("position"),
    "source": pl.col("from"),
    "source_failed": pl.col("from_failed"),
    "failed": pl.col("status") == "error",
    "succeeded": SUCCEEDED,
}
_SAME_NAME = ("state", "actor", "event", "began", "ended", "lasts_on", "repeats", "transition_kind", "retried")
_OPTIONAL = ("left_owing", "holds", "nested")


def needed_rows(rules: Sequence[Rule], columns: Columns) -> pl.DataFrame:
    records, machine = columns.records, columns.records.machine
    rows, wanted = records.rows, pl.lit(False)
    for rule in rules:
        subjects = records.among(rule.scope.states)
        runs = subjects["run"].filter(columns.of(rule.screen, subjects)) if rule.screen else subjects["run"]
        if len(runs):
            states = [name for query in rule.queries() if isinstance(query, Fold) for name in query.follows]
            in_run = run_code.is_in(runs.unique().to_physical().implode())
            wanted |= in_run & fitting(rows["state"], machine, [*rule.scope.states, *states])
    return rows.filter(wanted)


def replay(rules: Sequence[Rule], rows: pl.DataFrame, columns: Columns) -> list[Verdict]:
    """Each verdict's step has its record's `index` as its id."""
    records, index = columns.records, RuleIndex(columns.records.machine, rules)
    rows = records.with_clocks(rows)
    steps = _steps(rows, columns)
    paused = set(columns.runs.filter(pl.col("outcome") == "paused")["run"].to_physical())
    marks = pl.concat(
        rows.select(run_code, clock=clock, at=pl.int_range(pl.len()), is_end=clock == "ended")
        for clock in ("opened", "ended")
    )
    verdicts: list[Verdict] = []
    for run, positions, ends in marks.sort("clock").group_by("run").agg("at", "is_end").iter_rows():
        monitor = Monitor(index, 0, may_raise=True)
        for at, is_end in zip(positions, ends, strict=True):
            if is_end:
                verdicts += monitor.end(steps[at])
            else:
                verdicts += monitor.judge_begin(steps[at])
                monitor.begin(steps[at])
        verdicts += () if run in paused else monitor.finish()
    return verdicts


def _steps(rows: pl.DataFrame, columns: Columns) -> list[RunStep]:
    own = rows.select(*_SAME_NAME, *(name for name in _OPTIONAL if name in rows.columns), **_ATTRIBUTES)
    steps = [RunStep.__new__(RunStep) for _ in range(len(rows))]
    for step, attributes in zip(steps, own.iter_rows(named=True), strict=True):
        step.__dict__ = attributes
    values = pl.DataFrame({name.removeprefix(DATA): rows[name] for name in data_columns(rows)})
    for step, named in zip(steps, values.iter_rows(named=True), strict=False):
        step.values = named
    visits = pl.DataFrame({str(each): columns.records.visits(rows, each) for each in columns.records.machine.groups})
    for step, named in zip(steps, visits.iter_rows(named=True), strict=False):
        step.visits = named
    return steps
