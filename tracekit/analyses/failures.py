"""The failure matrix: the last good state of each run that went wrong, against its first failing one."""

import polars as pl

from tracekit.analyses.paths import EXAMPLE
from tracekit.analyses.splits import in_group, split_keys
from tracekit.checks import failed_run, unfinished_run
from tracekit.results.layer import Layer, Part

_NO_FAILING_STEP = {"unfinished": "(unfinished)", "failed": "(run failed)"}
# These findings are about how a run ended, so the step that they point at did not fail.
_ENDINGS = (unfinished_run.CHECK.name, failed_run.CHECK.name, "stalled")
_OK = pl.col("status") == "ok"


def failure_matrix(layer: Layer) -> pl.DataFrame:
    """The commonest first. A share is of all runs."""
    split = split_keys(layer)
    sizes = layer.runs.select("run", all_runs=in_group(pl.len(), layer))
    return (
        layer.each(lambda part: bad_runs(part, layer))
        .join(sizes.unique("run"), on="run")
        .group_by(*split, pl.col("last_good").cast(pl.String).fill_null("(start)"), "first_failing")
        .agg(runs=pl.len(), share=(pl.len() / pl.col("all_runs").first()).round(9), example=EXAMPLE)
        .sort(*split, -pl.col("share"), "last_good", "first_failing")
    )


def bad_runs(part: Part, layer: Layer) -> pl.LazyFrame:
    ending = pl.col("outcome").cast(pl.String).replace_strict(_NO_FAILING_STEP, default=None)
    bad = (
        part.runs.lazy()
        .join(_first_failing(part, layer), on="run", how="left")
        .with_columns(first_failing=pl.coalesce("first_failing", ending))
        .drop_nulls("first_failing")
        .collect()
        .lazy()
    )
    # A step that ran beside the failing one did not lead to it.
    earlier = (pl.col("step") < pl.col("failed_step")) & (pl.col("t1") <= pl.col("failed_at"))
    good = (
        part.steps.filter(_OK)
        .join(bad.select("run", "failed_step", "failed_at"), on="run")
        .filter(earlier.fill_null(True))
        .group_by("run")
        .agg(last_good=pl.col("state").sort_by("t1", "step").last())
    )
    return bad.join(good, on="run", how="left")


def _first_failing(part: Part, layer: Layer) -> pl.LazyFrame:
    errors = layer.findings.filter(pl.col("severity") == "error", ~pl.col("check").is_in(_ENDINGS))
    blamed = errors.lazy().select(pl.col("run").cast(layer.runs.schema["run"]), "step").drop_nulls()
    steps = part.steps.select("run", "step", "state", "status", "t0")
    states = steps.select(pl.col("state").unique()).collect()["state"]
    in_failure = steps.filter(pl.col("state").is_in([state for state in states if layer.rules.profile(state).failure]))
    clean = part.runs.lazy().filter(pl.col("outcome") == "succeeded").join(blamed, on="run", how="anti")
    steps, in_failure = (each.join(clean, on="run", how="anti") for each in (steps, in_failure))
    failing = pl.concat([_unrecovered(steps), in_failure, steps.join(blamed, on=["run", "step"], how="semi")])
    return failing.group_by("run").agg(
        first_failing=pl.col("state").sort_by("step").first().cast(pl.String),
        failed_step=pl.col("step").min(),
        failed_at=pl.col("t0").min(),
    )


def _unrecovered(steps: pl.LazyFrame) -> pl.LazyFrame:
    """Failed steps, except those whose state succeeded later."""
    failed = steps.filter(pl.col("status") == "error")
    keys = ["run", "state"]
    successes = steps.filter(_OK).join(failed, on=keys, how="semi").group_by(keys).agg(success=pl.col("step").max())
    failed = failed.join(successes, on=keys, how="left")
    return failed.filter(pl.col("success").fill_null(0) < pl.col("step")).drop("success")
