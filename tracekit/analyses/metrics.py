"""Time, visits, retries, errors, tokens and cost, per state and per move."""

import polars as pl

from tracekit.analyses.clocks import peaks, time_between_by_group
from tracekit.analyses.splits import in_group, split_keys, with_group
from tracekit.batch.results import Layer
from tracekit.batch.tables import milliseconds
from tracekit.checks.passage import Passage
from tracekit.frames import total
from tracekit.model import MILLISECOND
from tracekit.steps.activities import USAGE

_TOTAL_MS = pl.when(pl.col("duration").count() > 0).then(
    (pl.col("duration").cast(pl.Float64).sum() / MILLISECOND).round(6)
)
_ERRORS = (pl.col("status") == "error").sum()
_TIMES = ("total_ms", "share", "p50_ms", "p95_ms", "max_ms", "peak_concurrency")


def state_figures(layer: Layer, between_ms: float | None) -> pl.DataFrame:
    """In the order in which runs reach the states. A share is of all time, that between steps included."""
    split = split_keys(layer)
    keys, steps = [*split, "state"], with_group(layer.steps, layer)
    retries = steps.drop_nulls("retried").group_by(*split, state="retried").agg(retries=pl.len())
    states = steps.group_by(keys).agg(
        *map(total, USAGE),
        visits=pl.len(),
        errors=_ERRORS,
        total_ms=_TOTAL_MS,
        max_ms=(pl.col("duration").max() / MILLISECOND).round(6),
        timed=pl.col("start").count() > 0,
        earliest=pl.col("step").min(),
        usual=pl.col("step").mean(),
    )
    # Apart from the sums, which can then be streamed.
    spread = steps.group_by(keys).agg(
        p50_ms=milliseconds.quantile(0.5, "linear").round(6), p95_ms=milliseconds.quantile(0.95, "linear").round(6)
    )
    states = states.join(spread, on=keys).join(retries, on=keys, how="left")
    peak, between = pl.lit(1), pl.lit(between_ms or 0)
    if (overlaps := peaks(layer)) is not None:
        states, peak = states.join(overlaps, on=keys, how="left"), pl.col("peak").fill_null(1)
    if split:
        states, between = states.join(time_between_by_group(layer), on="group"), pl.col("between")
    whole = in_group(pl.col("total_ms").sum(), layer) + between
    return (
        states.with_columns(
            pl.col("state").cast(pl.String),
            pl.col("retries").fill_null(0),
            pl.col("cost").round(9),
            share=pl.when(whole > 0).then(pl.col("total_ms") / whole).round(9),
            peak_concurrency=pl.when("timed").then(peak).cast(pl.UInt32),
        )
        .sort(*split, "earliest", "usual", "state")
        .select(*keys, "visits", "retries", "errors", *_TIMES, *USAGE)
        .collect()
    )


def move_figures(layer: Layer) -> pl.DataFrame:
    """The commonest first. A move's time, tokens and cost are those of the steps that it leads to."""
    split = split_keys(layer)
    moves = with_group(pl.concat([layer.steps, layer.other_moves]), layer).group_by(*split, "from", to="state")
    return (
        moves.agg(
            total("tokens"),
            total("cost").round(9),
            count=pl.len(),
            illegal=pl.col("passage").is_in([Passage.ILLEGAL.value, Passage.PAST_FAILURE.value]).sum(),
            retries=pl.col("retried").count(),
            errors=_ERRORS,
            total_ms=_TOTAL_MS,
        )
        .drop_nulls("from")
        .with_columns(pl.col("from", "to").cast(pl.String))
        .sort(*split, -pl.col("count").cast(pl.Int64), "from", "to")
        .select(*split, "from", "to", "count", "illegal", "retries", "errors", "total_ms", "tokens", "cost")
        .collect()
    )


def totals(layer: Layer, states: pl.DataFrame, between_ms: float | None) -> dict[str, object]:
    usage = layer.runs.select(map(total, USAGE)).with_columns(pl.col("cost").round(9)).row(0, named=True)
    return {
        "runs": len(layer.runs),
        "steps": layer.step_count,
        "level": layer.level,
        "retries": states["retries"].sum(),
        "errors": states["errors"].sum(),
        "refused": layer.ledger.refused.total(),
        "between_steps_ms": between_ms,
        **usage,
    }


def refusals(layer: Layer) -> pl.DataFrame:
    """The steps that a guard refused, the commonest first."""
    rows = [(*key, times) for key, times in layer.ledger.refused.items()]
    counts = pl.DataFrame(rows, {"state": pl.String, "check": pl.String, "count": pl.UInt32}, orient="row")
    return counts.sort(-pl.col("count").cast(pl.Int64), "state", "check")
