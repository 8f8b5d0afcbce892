"""Rules whose queries have no columns. The guard's monitor is run over just the records that they need."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl

from tracekit.batch.columns import Columns
from tracekit.batch.records import SUCCEEDED, fitting
from tracekit.checks.rule import Rule
from tracekit.facts.conversation import Conversation
from tracekit.facts.query import Fold, History
from tracekit.facts.step import RunStep
from tracekit.live.monitor import Monitor, RuleIndex, Verdict
from tracekit.steps.activities import DATA, data_columns, run_code
from tracekit.steps.order import DONE

_ATTRIBUTES = {
    "id": pl.col("index"),
    "name": pl.col("label"),
    "number": pl.col("position"),
    "source": pl.col("from"),
    "source_failed": pl.col("from_failed"),
    "failed": pl.col("status") == "error",
    "succeeded": SUCCEEDED,
    "start_time": pl.col("start"),
}
_SAME_NAME = (
    "unclear",
    "state",
    "actor",
    "event",
    "began",
    "ended",
    "lasts_on",
    "repeats",
    "transition_kind",
    "retried",
)
_OPTIONAL = ("left_owing", "holds", "nested", "is_call")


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


def replay(
    rules: Sequence[Rule], rows: pl.DataFrame, columns: Columns, messages: pl.DataFrame, counts: Counter[Rule]
) -> list[Verdict]:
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
    conversations, no_messages = defaultdict[int, Conversation](Conversation), Conversation()
    for run, role, text in messages.select(run_code, "role", "text").iter_rows() if len(messages) else ():
        conversations[run].add(role, text)
    for run, positions, ends in marks.sort("clock").group_by("run").agg("at", "is_end").iter_rows():
        monitor = Monitor(index, History(0, conversations.pop(run, no_messages)), counts)
        for at, is_end in zip(positions, ends, strict=True):
            if is_end:
                verdicts += monitor.end(steps[at])
            else:
                verdicts += monitor.judge_begin(steps[at])
                monitor.begin(steps[at])
        verdicts += () if run in paused else monitor.finish()
    return verdicts


def _steps(rows: pl.DataFrame, columns: Columns) -> list[RunStep]:
    own = rows.select(
        *_SAME_NAME,
        *(name for name in _OPTIONAL if name in rows.columns),
        **_ATTRIBUTES,
        end_time="done" if columns.records.is_merged else DONE,
    )
    steps = [RunStep.__new__(RunStep) for _ in range(len(rows))]
    for step, attributes in zip(steps, own.iter_rows(named=True), strict=True):
        step.__dict__ = attributes
    paths = [name.removeprefix(DATA) for name in data_columns(rows)]
    for step, *values in zip(steps, *(_texts(rows[DATA + path]) for path in paths), strict=True):
        step.values = dict(zip(paths, values, strict=True))
    visits = pl.DataFrame({str(each): columns.records.visits(rows, each) for each in columns.records.machine.groups})
    for step, named in zip(steps, visits.iter_rows(named=True), strict=False):
        step.visits = named
    return steps


def _texts(column: pl.Series) -> list[str | None]:
    """Neighbours with the same text share one string, since a long message is carried along many steps."""
    is_new = column.ne_missing(column.shift()).scatter(0, True)
    texts = column.filter(is_new).to_list()
    return [texts[place] for place in (is_new.cum_sum() - 1).to_list()]
