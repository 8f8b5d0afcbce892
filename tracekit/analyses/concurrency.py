"""Steps that run at the same time, and time in no step. Runs with no overlap skip most of this work."""

import polars as pl

from tracekit.analyses.splits import split_keys, with_group
from tracekit.model import MILLISECOND
from tracekit.results.layer import Layer, Part
from tracekit.results.tables import RUN_MS
from tracekit.steps.activities import before


def overlapping_runs(part: Part) -> pl.DataFrame:
    # Steps are in order of their start, so if any two overlap, two neighbours do.
    steps = part.steps.select("run", "t0", "t1").collect()
    return steps.filter(pl.col("t0") < before(pl.col("t1"))).select("run").unique()


def peaks(part: Part) -> pl.LazyFrame:
    """For each state in runs with overlap, the most of its steps that one run had open at once."""
    runs = overlapping_runs(part)
    steps = part.steps.join(runs.lazy(), on="run", how="semi") if len(runs) else part.steps.clear()
    steps = steps.filter(pl.col("t0") < pl.col("t1"))
    edges = pl.concat(
        steps.select("run", "state", "recurs_in", at=at, change=pl.lit(by)) for at, by in (("t0", 1), ("t1", -1))
    )
    # Inside a step of its own state, the first to begin takes that step's place, and the last to end gives it back.
    inner = edges.drop_nulls("recurs_in").sort(pl.col("run").to_physical(), "recurs_in", "at", "change")
    inner = inner.filter(pl.col("change").cum_sum() != pl.col("change").clip(0))
    edges = pl.concat([edges.filter(pl.col("recurs_in").is_null()), inner])
    # The changes of each run and state add up to 0, so one running sum serves them all.
    open_steps = edges.sort(pl.col("run", "state").to_physical(), "at", "change").with_columns(
        peak=pl.col("change").cum_sum()
    )
    return with_group(open_steps, part).group_by(*split_keys(part), "state").agg(pl.col("peak").max())


def time_between_steps(layer: Layer) -> float | None:
    """The milliseconds that runs spent in no step: in model calls between tools, say."""
    if layer.runs.select(RUN_MS.count()).item() == 0:
        return None
    covered = layer.each(lambda part: _covered(part).select(pl.col("covered").sum()))["covered"].sum()
    return round(max(0.0, float(layer.runs.select(RUN_MS.sum()).item() - covered)), 3)


def time_between_by_group(layer: Layer) -> pl.DataFrame:
    covered = layer.each(lambda part: with_group(_covered(part), part).group_by("group").agg(pl.col("covered").sum()))
    lengths = layer.runs.group_by("group").agg(length=RUN_MS.sum()).join(covered.group_by("group").sum(), on="group")
    return lengths.select("group", between=(pl.col("length") - pl.col("covered")).clip(0))


def _covered(part: Part) -> pl.LazyFrame:
    """The milliseconds that each step adds to the time that its run has spent in steps."""
    start, end = pl.col("start"), pl.col("end")
    steps = part.steps.select("run", "start", "end").collect()
    if steps.select((start < before(end.forward_fill())).any()).item():
        reached = before(end.forward_fill().cum_max().over("run"))
        start = pl.when(start.is_not_null()).then(pl.max_horizontal(start, reached))
    return steps.lazy().select("run", covered=(end - start).clip(0) / MILLISECOND)
