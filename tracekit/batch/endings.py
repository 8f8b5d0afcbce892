"""Each run's outcome."""

import polars as pl

from tracekit.frames import per_distinct
from tracekit.model import OUTCOMES
from tracekit.rules.machine import Machine

OUTCOME = pl.Enum(OUTCOMES)
_LAST = ("step", "from", "state", "status", "file", "line")


def last_steps(runs: pl.DataFrame, steps: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    """The runs with their `outcome`, and the last step that decides it, if they have any."""
    owed = pl.col("owed") if "owed" in steps.columns else pl.lit(None, pl.List(pl.String))
    complete = ~pl.col("incomplete").fill_null(False) & owed.is_null()
    lasts = steps.filter("last").select("run", *_LAST, "t1", owed=owed, complete=complete)
    lasts = runs.rename({"file": "run_file", "line": "run_line"}).join(lasts, on="run", how="left")
    own = per_distinct(lasts, rules.ending, OUTCOME, "state", "status", "complete")
    lasts = lasts.with_columns(outcome=own)
    if len(lasts) > len(runs):
        lasts = lasts.sort("outcome", "t1", "step", descending=[False, True, True]).unique("run", keep="first")
    reported = pl.col("run_status").replace_strict(
        {"error": "failed", "interrupted": "paused"}, default=None, return_dtype=OUTCOME
    )
    no_step = pl.col("step").is_null()
    return lasts.with_columns(
        outcome=pl.when(reported < pl.col("outcome")).then(reported).otherwise("outcome"),
        file=pl.when(no_step).then("run_file").otherwise("file"),
        line=pl.when(no_step).then("run_line").otherwise("line"),
    ).drop("run_file", "run_line")
