"""Runs far from the rest. The median and its absolute deviation (MAD) are used, as one extreme run moves neither."""

from collections.abc import Callable

import polars as pl

from tracekit.analyses.paths import runs_with_paths
from tracekit.analyses.splits import in_group, split_keys
from tracekit.frames import per_distinct
from tracekit.results.layer import Layer, Part
from tracekit.results.tables import RUN_MS
from tracekit.wording import count, duration, money

_MIN_RUNS = 5
_THRESHOLD = 3.5 * 1.4826  # In MADs: 3.5 standard deviations, if the values were normally distributed.
_MAX_OUTLIER_SHARE = 0.25
_RARE_PATH_SHARE, _MAX_RARE_SHARE = 0.01, 0.05


# A verb, the words for a value, and the smallest difference that is reported, however alike the other runs are.
_MEASURES: dict[str, tuple[str, Callable[[float], str], float]] = {
    "duration_ms": ("took", duration, 100),
    "steps": ("took", lambda steps: count(round(steps), "step"), 3),
    "cost": ("cost", money, 0.001),
}
_VALUE, _TYPICAL = pl.col("value"), pl.col("typical")


def outliers(layer: Layer) -> pl.DataFrame:
    """One row for each run and measure; within a measure, the farthest first."""
    split = split_keys(layer)
    runs = layer.each(_run_measures)
    parts = [*(_far_from_median(runs, name, layer) for name in _MEASURES), _on_rare_paths(runs, layer)]
    found = pl.concat(
        part.select(*split, "run", "measure", pl.col("value", "typical").cast(pl.Float64)) for part in parts
    )
    found = found.with_columns(pl.col("run").cast(pl.String), pl.col("value", "typical").round(9))
    found = found.with_columns(reason=per_distinct(found, _reason, pl.String, "measure", "value", "typical"))
    return found.sort(*split, pl.col("measure").cast(pl.Enum([*_MEASURES, "path"])), -(_VALUE - _TYPICAL).abs(), "run")


def _run_measures(part: Part) -> pl.LazyFrame:
    runs = runs_with_paths(part).join(part.steps.group_by("run").agg(steps=pl.len()), on="run", how="left")
    measures = pl.col("cost"), pl.col("steps").fill_null(0), RUN_MS.alias("duration_ms")
    return runs.select(*split_keys(part), "run", pl.col("path").hash(), *measures)


def _far_from_median(runs: pl.DataFrame, name: str, layer: Layer) -> pl.DataFrame:
    known = runs.with_columns(value=pl.col(name).cast(pl.Float64), measure=pl.lit(name)).drop_nulls("value")
    known = known.with_columns(typical=in_group(_VALUE.median(), layer))
    _, _, min_gap = _MEASURES[name]
    gap = (_VALUE - _TYPICAL).abs()
    # The MAD is 0 when most runs are alike. The other terms then keep the slightest difference from counting.
    far = (
        (gap > _THRESHOLD * in_group(gap.median(), layer))
        & (gap >= min_gap)
        & ((_VALUE >= _TYPICAL * 2) | (_VALUE <= _TYPICAL / 2))
    )
    few = in_group(pl.col("far").mean(), layer) <= _MAX_OUTLIER_SHARE
    return known.with_columns(far=far).filter("far", few, in_group(pl.len(), layer) >= _MIN_RUNS)


def _on_rare_paths(runs: pl.DataFrame, layer: Layer) -> pl.DataFrame:
    """The value is the number of runs on the path, and the typical one is that of the commonest path."""
    counted = runs.with_columns(value=pl.len().over(*split_keys(layer), "path"), measure=pl.lit("path"))
    all_runs = in_group(pl.len(), layer)
    # A rare path is no outlier if many runs are on paths that are just as rare.
    as_rare = in_group(_VALUE.rank("max"), layer)
    return counted.with_columns(typical=in_group(_VALUE.max(), layer)).filter(
        (_VALUE == 1) | (all_runs * _RARE_PATH_SHARE >= _VALUE), as_rare <= all_runs * _MAX_RARE_SHARE
    )


def _reason(name: str, value: float, typical: float) -> str:
    if name == "path":
        others = "no other run" if value == 1 else "only " + count(int(value) - 1, "other run")
        return f"took a path that {others} took; the commonest has {count(int(typical), 'run')}"
    verb, format_value, _ = _MEASURES[name]
    ratio = f"{value / typical:,.1f} times" if 0 < typical < value else "against"
    return f"{verb} {format_value(value)}, {ratio} the typical {format_value(typical)}"
