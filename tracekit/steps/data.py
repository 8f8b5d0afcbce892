"""The values that rules name, as columns, and the conditions that apply before steps are picked."""

import polars as pl

from tracekit.conditions.condition import Condition
from tracekit.conditions.names import LATEST, OF_THE_STEP, reference
from tracekit.frames import changed_where, per_distinct
from tracekit.steps.activities import DATA, ERROR, data_columns


def value_at(path: str) -> pl.Expr:
    """A step's value, as text."""
    return pl.col({"name": "label"}.get(path, path)).cast(pl.String) if path in OF_THE_STEP else pl.col(DATA + path)


def carried(activities: pl.DataFrame) -> pl.DataFrame:
    """Each value marked `LATEST` is passed on to what begins later in its run, be that a step or not."""
    names = [name for name in data_columns(activities) if name.startswith(DATA + LATEST)]
    if not names:
        return activities
    ordered = activities.select("run", "t0", *names).with_row_index("row").sort("t0", maintain_order=True)
    filled = ordered.select("row", pl.col(names).forward_fill().over("run")).sort("row")
    return activities.with_columns(filled.drop("row"))


def holds(condition: Condition, activities: pl.DataFrame, among: pl.Series) -> pl.Series:
    """The verdict for some activities, by their own values and those carried to them; null for the rest."""
    values = {str(index): value_at(str(reference(name).path)) for index, name in enumerate(condition.names)}
    rows = activities.select(among.alias("among"), **values).filter("among")
    verdicts = per_distinct(rows, lambda _, *row: condition.holds(*row), pl.Boolean, *rows.columns)
    return among.clear(len(among)).scatter(among.arg_true(), verdicts)


def with_hidden_failures(activities: pl.DataFrame, condition: Condition) -> tuple[pl.DataFrame, bool]:
    """The activities with `error_when` applied, and whether it could be judged for any."""
    among = (activities["status"] == "ok").fill_null(False) & activities["role"].ne_missing("model")
    failed = holds(condition, activities, among)
    return activities.with_columns(changed_where(failed, status=ERROR)), failed.null_count() < len(failed)
