"""The ways that runs take through the states."""

import polars as pl

from tracekit.analyses.concurrency import overlapping_runs
from tracekit.analyses.splits import in_group, split_keys
from tracekit.results.layer import Layer, Part
from tracekit.results.tables import RUN_MS, WAVE

NO_STEP = "(no step)"
EXAMPLE = pl.col("run").cast(pl.String).min()

_STATE = pl.col("state").cast(pl.String)
# A name that holds a path's own punctuation is quoted, so that two paths never read alike.
_NAME = (
    pl.when(_STATE.str.contains(r'(^| )[>|]( |$)|^["(]'))
    .then('"' + _STATE.str.replace_all(r'["\\]', r"\$0") + '"')
    .otherwise(_STATE)
)


def runs_with_paths(part: Part) -> pl.LazyFrame:
    parallel = overlapping_runs(part).lazy()
    sequential = part.steps.join(parallel, on="run", how="anti").select("run", "step", name=_NAME)
    together = pl.col("name").list.sort().list.join(" | ")
    wave_name = pl.when(pl.col("name").list.len() > 1).then("(" + together + ")").otherwise(together)
    waves = (
        part.steps.join(parallel, on="run", how="semi", maintain_order="left")
        .select("run", "step", name=_NAME, wave=WAVE)
        .group_by("run", "wave")
        .agg(pl.col("step").min(), "name")
        .select("run", "step", name=wave_name)
    )
    names = pl.concat([sequential, waves]).group_by("run").agg(pl.col("name").sort_by("step"))
    paths = names.select("run", path=pl.col("name").list.join(" > "))
    return part.runs.lazy().join(paths, on="run", how="left").with_columns(pl.col("path").fill_null(NO_STEP))


def path_figures(layer: Layer) -> pl.DataFrame:
    split = split_keys(layer)
    # Most runs share a few paths, so categories save memory.
    runs = layer.each(lambda part: runs_with_paths(part).cast({"path": pl.Categorical("tracekit.paths")}))
    return (
        runs.group_by(*split, "path")
        .agg(
            runs=pl.len(),
            p50_ms=RUN_MS.quantile(0.5, "linear").round(6),
            p95_ms=RUN_MS.quantile(0.95, "linear").round(6),
            failure_rate=(pl.col("outcome") == "failed").mean().round(9),
            example=EXAMPLE,
        )
        .with_columns(
            pl.col("path").cast(pl.String), share=(pl.col("runs") / in_group(pl.col("runs").sum(), layer)).round(9)
        )
        .sort(*split, -pl.col("share"), "path")
        .select(*split, "path", "runs", "share", "p50_ms", "p95_ms", "failure_rate", "example")
    )
