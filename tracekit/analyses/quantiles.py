"""Exact quantiles of the steps' durations, with never more than one part's steps in memory.

A first pass counts the durations in narrow bins. A second looks only into the bins that hold a quantile.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from tracekit.analyses.splits import with_group
from tracekit.model import MILLISECOND
from tracekit.results.layer import Layer, Part

# A float's bits rise with its value, so its exponent and first seven digits make 128 bins to each doubling.
_BIN = pl.col("duration").cast(pl.Float32).reinterpret(dtype=pl.UInt32) // 2**16


def duration_quantiles(layer: Layer, keys: Sequence[str], quantiles: Mapping[str, float]) -> pl.DataFrame:
    """In milliseconds, interpolated linearly, for each value of the keys that has a duration."""

    def binned(part: Part) -> pl.LazyFrame:
        return with_group(part.steps, part).select(*keys, "duration", bin=_BIN).drop_nulls("duration")

    def counted(rows: pl.DataFrame, by: str) -> pl.DataFrame:
        return rows.group_by(pl.exclude("len")).agg(pl.col("len").cast(pl.Int64).sum()).sort(by)

    length, upto = pl.col("len"), pl.col("upto")
    bins = counted(layer.each(lambda part: binned(part).group_by(*keys, "bin").len()), "bin")
    bins = bins.with_columns(before=(length.cum_sum() - length).over(keys), last=length.sum().over(keys) - 1)
    ranks = {name: pl.col("last") * quantile for name, quantile in quantiles.items()}
    holds = ((pl.col("before") <= rank.ceil()) & (pl.col("before") + length > rank.floor()) for rank in ranks.values())
    bins, on = bins.filter(pl.any_horizontal(holds)).drop("len"), [*keys, "bin"]
    near = _BIN.is_in(bins["bin"].unique().implode())
    values = layer.each(
        lambda part: binned(part).filter(near).join(bins.lazy(), on=on, how="semi").group_by(*on, "duration").len()
    )
    values = counted(values, "duration").join(bins, on=on, maintain_order="left")

    def between(rank: pl.Expr) -> pl.Expr:
        low, high = (pl.col("duration").filter(upto > whole).min() for whole in (rank.floor(), rank.ceil()))
        return ((low + (high - low) * (rank - rank.floor()).first()) / MILLISECOND).round(6)

    values = values.with_columns(upto=pl.col("before") + length.cum_sum().over(on))
    return values.group_by(keys).agg(**{name: between(rank) for name, rank in ranks.items()})
