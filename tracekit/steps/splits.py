"""Splitting runs into groups, by fields or by the calendar."""

from collections.abc import Sequence

import polars as pl

from tracekit.frames import left_join
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA

CALENDAR = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
NO_GROUP = "(none)"
SPLIT_BY = "by:"
"""The prefix of a column of runs that holds their value of one field."""
_SEPARATOR = ", "


def split_name(by: Sequence[str]) -> str | None:
    """What an output calls the fields."""
    return _SEPARATOR.join(by) or None


def run_groups(activities: pl.DataFrame, runs: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The runs with a column for each field, and with `group`, which joins their values."""
    for field in by:
        runs = _with_value(activities, runs, field)
    values = [pl.col(SPLIT_BY + field).fill_null(NO_GROUP) for field in by]
    return runs.with_columns(group=pl.concat_str(map(_quoted, values) if by[1:] else values, separator=_SEPARATOR))


def _quoted(value: pl.Expr) -> pl.Expr:
    """As in CSV, so that different values never join to the same text."""
    return pl.when(value.str.contains('[,"]')).then('"' + value.str.replace_all('"', '""') + '"').otherwise(value)


def _with_value(activities: pl.DataFrame, runs: pl.DataFrame, by: str) -> pl.DataFrame:
    """When the runs began, in UTC, or the first value of the field in them."""
    if by in CALENDAR:
        group = pl.col("start").cast(pl.Datetime("ns")).dt.to_string(CALENDAR[by])
    elif by == "outcome":
        group = pl.col("outcome").cast(pl.String)
    else:
        own = [pl.col(by).cast(pl.String)] if by in ("model", "actor", "event") else []
        valued = activities.select("run", "t0", value=pl.coalesce(DATA + own_path(by), *own)).drop_nulls()
        firsts = valued.group_by("run").agg(pl.col("value").sort_by("t0", "value").first())
        runs, group = left_join(runs, firsts, "run"), pl.col("value")
    return runs.with_columns(group.alias(SPLIT_BY + by)).drop("value", strict=False)
