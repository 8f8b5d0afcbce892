"""Time, visits, retries, errors, tokens and cost, per state and per move."""

import polars as pl

from tracekit.batch.results import Layer
from tracekit.checks.passage import Passage
from tracekit.frames import total
from tracekit.model import MILLISECOND
from tracekit.steps.activities import USAGE, before

milliseconds = pl.col("duration") / MILLISECOND
_TOTAL_MS = pl.when(pl.col("duration").count() > 0).then(
    (pl.col("duration").cast(pl.Float64).sum() / MILLISECOND).round(6)
)
_ERRORS = (pl.col("status") == "error").sum()


def time_between_steps(layer: Layer) -> float | None:
    """The milliseconds that runs spent in no step: in model calls between tools, say."""
    reached = before(pl.col("end").forward_fill().cum_max().over("run"))
    added = (pl.col("end") - pl.max_horizontal("start", reached)).clip(0)
    covered = (
        layer.steps.select(pl.when(pl.col("start").is_not_null()).then(added).cast(pl.Float64).sum()).collect().item()
    )
    lengths = (layer.runs["end"] - layer.runs["start"]).drop_nulls().cast(pl.Float64)
    return None if lengths.is_empty() else round(max(0.0, float(lengths.sum()) - covered) / MILLISECOND, 3)


def state_figures(layer: Layer, between_ms: float | None) -> pl.DataFrame:
    """In the order in which runs reach the states. A share is of all time, that between steps included."""
    retries = layer.steps.drop_nulls("retried").group_by(state="retried").agg(retries=pl.len())
    states = layer.steps.group_by("state").agg(
        *map(total, USAGE),
        visits=pl.len(),
        errors=_ERRORS,
        total_ms=_TOTAL_MS,
        p50_ms=milliseconds.quantile(0.5, "linear").round(6),
        p95_ms=milliseconds.quantile(0.95, "linear").round(6),
        earliest=pl.col("step").min(),
        usual=pl.col("step").mean(),
    )
    whole = pl.col("total_ms").sum() + (between_ms or 0)
    return (
        states.join(retries, on="state", how="left")
        .with_columns(pl.col("state").cast(pl.String), pl.col("retries").fill_null(0), pl.col("cost").round(9))
        .with_columns(share=pl.when(whole > 0).then(pl.col("total_ms") / whole).round(9))
        .sort("earliest", "usual", "state")
        .select("state", "visits", "retries", "errors", "total_ms", "share", "p50_ms", "p95_ms", *USAGE)
        .collect()
    )


def move_figures(layer: Layer) -> pl.DataFrame:
    """The commonest first. A move's time, tokens and cost are those of the steps that it leads to."""
    moves = pl.concat([layer.steps, layer.other_moves]).drop_nulls("from").group_by("from", to="state")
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
        .with_columns(pl.col("from", "to").cast(pl.String))
        .sort("count", "from", "to", descending=[True, False, False])
        .select("from", "to", "count", "illegal", "retries", "errors", "total_ms", "tokens", "cost")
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
        "between_steps_ms": between_ms,
        **usage,
    }
