"""Splitting runs into groups, by a field or by the calendar."""

import polars as pl

from tracekit.frames import left_join
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA

CALENDAR = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
NO_GROUP = "(none)"


def run_groups(activities: pl.DataFrame, runs: pl.DataFrame, by: str) -> pl.DataFrame:
    """The runs with `group`: when they began, in UTC, or the first value of the field in them."""
    if by in CALENDAR:
        group = pl.col("start").cast(pl.Datetime("ns")).dt.to_string(CALENDAR[by])
    elif by == "outcome":
        group = pl.col("outcome").cast(pl.String)
    else:
        own = [pl.col(by).cast(pl.String)] if by in ("model", "actor", "event") else []
        valued = activities.select("run", "t0", value=pl.coalesce(DATA + own_path(by), *own)).drop_nulls()
        firsts = valued.group_by("run").agg(pl.col("value").sort_by("t0", "value").first())
        runs, group = left_join(runs, firsts, "run"), pl.col("value")
    return runs.with_columns(group=group.fill_null(NO_GROUP)).drop("value", strict=False)
