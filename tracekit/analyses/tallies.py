"""One side of a comparison, counted by run. Steps may not fit in memory, so they are only aggregated."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tracekit.analyses.significance import Sample
from tracekit.batch.results import Layer, Results
from tracekit.checks.moves import ignored_failure, illegal_transition
from tracekit.frames import total
from tracekit.model import MILLISECOND

MEASURES = ("time_ms", "retries", "cost", "tokens")
Pair = tuple[str | None, str | None]


class Kind(NamedTuple):
    """A kind of finding. It keeps no run or line, so it can be met on both sides."""

    check: str
    severity: str
    source: str | None = None
    state: str | None = None


@dataclass(frozen=True)
class Findings:
    """How many runs have findings of one set of rules."""

    runs: int
    with_errors: int
    by_check: Counter[Kind]
    by_place: Counter[Kind]


@dataclass(frozen=True)
class Tally:
    runs: int
    level: str
    outcomes: Counter[str]
    findings: dict[str, Findings]
    """By the name of their rules."""
    visits: Counter[str]
    """The runs that visit each state, in the order in which runs reach the states."""
    errors: Counter[str]
    moves: Counter[Pair]
    """A move from None is a start."""
    samples: dict[tuple[str | None, str], Sample]
    """By state and measure. The state None is the whole run."""
    unreadable: int
    """Records that could not be read, unless the rules let them pass."""


def tally(results: Results) -> Tally:
    layer = results.main
    stays = _stays(layer)
    states = (
        stays.group_by("state")
        .agg(runs=pl.len(), errors=pl.col("failed").sum(), usual=pl.col("first").mean())
        .sort("usual", "state")
        .collect(engine="streaming")
    )
    findings = {}
    for number, each in enumerate(results.layers, 1):
        name = str(each.rules.name)
        if not each.rules.is_blank:
            findings[f"{name} {number}" if name in findings else name] = _findings(each)
    return Tally(
        runs=len(layer.runs),
        level=layer.level,
        outcomes=Counter(dict(layer.runs["outcome"].value_counts().rows())),
        findings=findings,
        visits=Counter(dict(states.select("state", "runs").rows())),
        errors=Counter(dict(states.select("state", "errors").rows())),
        moves=_moves(layer),
        samples=_samples(stays) | _samples(_whole_runs(layer)),
        unreadable=len(results.errors.filter(pl.col("check") == "unreadable-record")),
    )


def _stays(layer: Layer) -> pl.LazyFrame:
    """All of a run's visits to a state as one row, since the steps of one run are not independent."""
    retries = layer.steps.drop_nulls("retried").group_by("run", state="retried").agg(retries=pl.len())
    stays = layer.steps.group_by("run", "state").agg(
        *map(total, ("duration", "cost", "tokens")),
        failed=(pl.col("status") == "error").any(),
        first=pl.col("step").min(),
    )
    return stays.join(retries, on=["run", "state"], how="left").with_columns(
        pl.col("state").cast(pl.String), pl.col("retries").fill_null(0), time_ms=pl.col("duration") / MILLISECOND
    )


def _whole_runs(layer: Layer) -> pl.LazyFrame:
    retries = layer.steps.group_by("run").agg(retries=pl.col("retried").count())
    return (
        layer.runs.lazy()
        .join(retries, on="run", how="left")
        .with_columns(
            pl.col("retries").fill_null(0),
            state=pl.lit(None, pl.String),
            time_ms=(pl.col("end") - pl.col("start")) / MILLISECOND,
        )
    )


def _samples(rows: pl.LazyFrame) -> dict[tuple[str | None, str], Sample]:
    value = pl.col("value")
    histograms = (
        rows.select("state", pl.col(MEASURES).cast(pl.Float64))
        .unpivot(index="state")
        .filter(value.is_finite())
        # Three digits bound the size of a sample, however many runs it has.
        .group_by("state", "variable", value.round_sig_figs(3))
        .agg(runs=pl.len(), total=value.sum())
        .collect(engine="streaming")
        .sort("value")
        .group_by("state", "variable")
        .agg("value", "runs", pl.col("total").sum())
    )
    return {(state, measure): Sample(*sample) for state, measure, *sample in histograms.rows()}


def _moves(layer: Layer) -> Counter[Pair]:
    columns = ("run", "from", "state", "passage")
    moves = (
        pl.concat([layer.steps.select(columns), layer.other_moves.select(columns)])
        .drop_nulls("passage")  # An undeclared step is passed over: it has no `from`, and yet is no start.
        .unique(["run", "from", "state"])
        .group_by("from", "state")
        .len()
        .collect(engine="streaming")
    )
    return Counter({(source, state): runs for source, state, runs in moves.rows()})


def _findings(layer: Layer) -> Findings:
    about_moves = pl.col("check").is_in([illegal_transition.name, ignored_failure.name])
    found = layer.findings.drop_nulls("run").with_columns(pl.when(about_moves).then("from").alias("from"))

    def runs_by(*keys: str) -> Counter[Kind]:
        counted = found.group_by("check", "severity", *keys).agg(pl.col("run").n_unique())
        return Counter({Kind(*kind): runs for *kind, runs in counted.rows()})

    with_errors = found.filter(pl.col("severity") == "error")["run"].n_unique()
    return Findings(len(layer.runs), with_errors, runs_by(), runs_by("from", "state"))
