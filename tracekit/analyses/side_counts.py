"""One side of a comparison, counted by run. Steps may not fit in memory, so they are only aggregated."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from tracekit.analyses.significance import Proportion, Sample
from tracekit.checks import ignored_failure, illegal_transition
from tracekit.frames import total
from tracekit.model import MILLISECOND
from tracekit.results.layer import LABEL, Layer, Part
from tracekit.results.results import Results
from tracekit.results.tables import RUN_MS

MEASURES = ("time_ms", "retries", "cost", "tokens")
Pair = tuple[str | None, str | None]
FindingKind = tuple[str, str, str | None, str | None]
"""A check or named rule, a severity, a source and a state. With no run or line, it can match the two sides."""


class FindingCounts(NamedTuple):
    """How many runs have findings of one set of rules."""

    runs: int
    with_errors: int
    by_check: Counter[FindingKind]
    by_place: Counter[FindingKind]


class SideCounts(NamedTuple):
    runs: int
    level: str
    outcomes: Counter[str]
    findings: dict[str, FindingCounts]
    """By the name of their rules."""
    visits: Counter[str]
    """The runs that visit each state, in the order in which runs reach the states."""
    errors: Counter[str]
    moves: Counter[Pair]
    """A move from None is a start."""
    samples: dict[tuple[str | None, str], Sample]
    """By state and measure. The state None is the whole run."""
    unreadable: int
    incomplete: int
    """Records that could not be read, unless the rules let them pass."""

    def error_rate(self, state: str) -> Proportion:
        return Proportion(self.errors[state], self.visits[state])


def count_side(results: Results) -> SideCounts:
    layer = results.main
    counts = {"runs": pl.len(), "errors": pl.col("failed").sum(), "places": pl.col("first").cast(pl.Int64).sum()}
    states = layer.each(lambda part: _state_totals(part).group_by("state").agg(**counts)).group_by("state").sum()
    states = states.sort(pl.col("places") / pl.col("runs"), "state")
    findings = {}
    for number, each in enumerate(results.layers, 1):
        name = str(each.rules.name)
        if not each.rules.is_blank:
            findings[f"{name} {number}" if name in findings else name] = _findings(each)
    return SideCounts(
        runs=len(layer.runs),
        level=layer.level,
        outcomes=Counter(dict(layer.runs["outcome"].value_counts().rows())),
        findings=findings,
        visits=Counter(dict(states.select("state", "runs").rows())),
        errors=Counter(dict(states.select("state", "errors").rows())),
        moves=_moves(layer),
        samples=_samples(layer, _state_totals) | _samples(layer, _whole_runs),
        unreadable=len(results.errors.filter(pl.col("check") == "unreadable-record")),
        incomplete=len(results.errors.filter(pl.col("check") == "incomplete-input")),
    )


def _state_totals(part: Part) -> pl.LazyFrame:
    """All of a run's visits to a state as one row, since the steps of one run are not independent."""
    retries = part.steps.drop_nulls("retried").group_by("run", state="retried").agg(retries=pl.len())
    totals = part.steps.group_by("run", "state").agg(
        *map(total, ("duration", "cost", "tokens")),
        failed=(pl.col("status") == "error").any(),
        first=pl.col("step").min(),
    )
    return totals.join(retries, on=["run", "state"], how="left").with_columns(
        pl.col("state").cast(pl.String), pl.col("retries").fill_null(0), time_ms=pl.col("duration") / MILLISECOND
    )


def _whole_runs(part: Part) -> pl.LazyFrame:
    retries = part.steps.group_by("run").agg(retries=pl.col("retried").count())
    runs = part.runs.lazy().join(retries, on="run", how="left")
    return runs.with_columns(pl.col("retries").fill_null(0), state=pl.lit(None, pl.String), time_ms=RUN_MS)


def _samples(layer: Layer, rows: Callable[[Part], pl.LazyFrame]) -> dict[tuple[str | None, str], Sample]:
    value = pl.col("value")

    def histogram(part: Part) -> pl.LazyFrame:
        values = rows(part).select("state", pl.col(MEASURES).cast(pl.Float64)).unpivot(index="state")
        # Three digits bound the size of a sample, however many runs it has.
        bins = values.filter(value.is_finite()).group_by("state", "variable", value.round_sig_figs(3))
        return bins.agg(runs=pl.len(), total=value.sum())

    bins = layer.each(histogram).group_by("state", "variable", "value").sum().sort("value")
    histograms = bins.group_by("state", "variable").agg("value", "runs", pl.col("total").sum())
    return {(state, measure): Sample(*sample) for state, measure, *sample in histograms.rows()}


def _moves(layer: Layer) -> Counter[Pair]:
    def counted(part: Part) -> pl.LazyFrame:
        made = pl.concat([part.steps, part.other_moves], how="diagonal")
        # An undeclared step is passed over: it has no `from`, and yet is no start.
        return made.drop_nulls("transition_kind").unique(["run", "from", "state"]).group_by("from", "state").len()

    moves = layer.each(counted).group_by("from", "state").sum()
    return Counter({(source, state): runs for source, state, runs in moves.rows()})


def _findings(layer: Layer) -> FindingCounts:
    about_moves = pl.col("check").is_in([illegal_transition.CHECK.name, ignored_failure.CHECK.name])
    found = layer.findings.drop_nulls("run").with_columns(pl.when(about_moves).then("from").alias("from"), check=LABEL)

    def runs_by_kind(rows: pl.DataFrame) -> Counter[FindingKind]:
        counted = rows.group_by("check", "severity", "from", "state").agg(pl.col("run").n_unique())
        return Counter({row[:-1]: row[-1] for row in counted.rows()})

    with_errors = found.filter(pl.col("severity") == "error")["run"].n_unique()
    anywhere = found.with_columns(**dict.fromkeys(["from", "state"]))
    return FindingCounts(len(layer.runs), with_errors, runs_by_kind(anywhere), runs_by_kind(found))
