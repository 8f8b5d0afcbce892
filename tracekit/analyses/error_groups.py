"""Failed steps, grouped by their state and their masked message."""

import polars as pl

from tracekit.analyses.splits import split_keys, with_group
from tracekit.results.layer import Layer, Part


def failed_steps(part: Part) -> pl.LazyFrame:
    """The `run`, `state` and `message` of each. Messages are there only if the output asked for them."""
    message = pl.coalesce(pl.col("^error$"), pl.lit("(no message)"))
    return part.steps.filter(status="error").select("run", pl.col("state").cast(pl.String), message=message)


def error_groups(layer: Layer) -> pl.DataFrame:
    """The commonest first, each with an example run."""
    split = split_keys(layer)
    keys, run = [*split, "state", "message"], pl.col("run").cast(pl.String)
    counts = layer.each(
        lambda part: (
            with_group(failed_steps(part), part)
            .group_by(keys)
            .agg(count=pl.len(), runs=run.n_unique(), example=run.min())
        )
    )
    merged = counts.group_by(keys).agg(pl.sum("count", "runs"), pl.min("example"))
    return merged.sort(*split, -pl.col("count").cast(pl.Int64), "state", "message")
