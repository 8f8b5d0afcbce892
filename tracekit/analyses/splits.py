"""Any analysis, split by the `group` of each run if the runs have one."""

from dataclasses import replace

import polars as pl

from tracekit.results.layer import Layer, Part
from tracekit.results.results import Results


def split_keys(layer: Layer | Part) -> list[str]:
    return ["group"] if "group" in layer.runs.columns else []


def unsplit(results: Results) -> Results:
    parts = [part._replace(runs=part.runs.drop("group", strict=False)) for part in results.main.parts]
    return replace(results, layers=[replace(results.main, parts=parts), *results.layers[1:]])


def with_group(rows: pl.LazyFrame, layer: Layer | Part) -> pl.LazyFrame:
    return rows.join(layer.runs.lazy().select("run", "group"), on="run") if split_keys(layer) else rows


def in_group(value: pl.Expr, layer: Layer) -> pl.Expr:
    return value.over("group") if split_keys(layer) else value
