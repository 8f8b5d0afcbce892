"""Any analysis, split by the `group` of each run if the runs have one."""

from collections.abc import Callable

import polars as pl
from msgspec.structs import replace

from tracekit.results.layer import Layer, Part
from tracekit.results.results import Results


def split_keys(layer: Layer | Part) -> list[str]:
    return ["group"] if "group" in layer.runs.columns else []


def unsplit(results: Results) -> Results:
    parts = [part._replace(runs=part.runs.drop("group", strict=False)) for part in results.main.parts]
    return replace(results, layers=[replace(results.main, parts=parts), *results.layers[1:]])


def with_group(rows: pl.LazyFrame, layer: Layer | Part) -> pl.LazyFrame:
    return rows.join(layer.runs.lazy().select("run", "group"), on="run") if split_keys(layer) else rows


def per_group(layer: Layer, analysis: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """An analysis of some runs, for each group in turn."""
    if not split_keys(layer):
        return analysis(layer.runs)
    groups = layer.runs.sort("group").partition_by("group")
    return pl.concat(
        runs.select("group").head(1).join(analysis(runs), how="cross", maintain_order="right") for runs in groups
    )


def in_group(value: pl.Expr, layer: Layer) -> pl.Expr:
    return value.over("group") if split_keys(layer) else value
