"""The values that rules name, as columns, and the conditions that apply before steps are picked."""

import polars as pl

from tracekit.conditions.condition import Condition
from tracekit.conditions.evaluate import UNSEEN
from tracekit.conditions.names import LATEST, OF_THE_STEP, PAYLOADS, reference
from tracekit.frames import changed_where, per_distinct, places_of, positions
from tracekit.steps.activities import DATA, ERROR, data_columns, per_name

_OUTCOMES = {False: 0, True: 1, None: 2, UNSEEN: 3}


def _column_of(path: str) -> str:
    return {"name": "label"}.get(path, path) if path in OF_THE_STEP else DATA + path


def value_at(path: str) -> pl.Expr:
    """A step's value, as text."""
    column = pl.col(_column_of(path))
    return column.cast(pl.String) if path in OF_THE_STEP else column


def value_for(condition: Condition, path: str, rows: pl.DataFrame) -> pl.Series:
    """As `value_at`, but arguments and results that the condition cannot tell apart are the same.

    They are null for tools for which it never looks at them, and empty if it seeks only words that they lack.
    """
    column = rows[_column_of(path)]
    if path not in PAYLOADS or not column.count():
        return column
    is_settled = per_name(rows["label"], lambda name: condition.holds_given(name=name) is not UNSEEN, pl.Boolean)
    column = column[positions(len(rows)).set(is_settled, None)] if is_settled.any() else column
    if not (words := condition.words_sought(path)):
        return column
    seeks_words = per_name(rows["label"], lambda name: condition.seeks_only_words(path, name), pl.Boolean)
    lacks_them = seeks_words & ~column.str.contains("|".join(map(pl.escape_regex, [*words, "\\u"])))
    # Gathering shares the texts that stay, where picking between two columns would copy them.
    with_empty = pl.concat([column, pl.Series(column.name, [""])], rechunk=True)
    return with_empty[positions(len(rows)).set(lacks_them, len(rows))]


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
    rows = among.arg_true()
    outcomes = per_name(activities["label"][rows], lambda name: _OUTCOMES[condition.holds_given(name=name)], pl.UInt8)
    verdicts = pl.Series([False, True, None, None])[outcomes]
    if (is_open := outcomes.fill_null(_OUTCOMES[UNSEEN]) == _OUTCOMES[UNSEEN]).any():
        columns = [among, *(activities[_column_of(str(reference(name).path))] for name in condition.names)]
        values = pl.DataFrame([each.alias(str(at)) for at, each in enumerate(columns)])[rows.filter(is_open)]
        own = per_distinct(values, lambda _, *row: condition.holds(*row), pl.Boolean, *values.columns)
        verdicts = own[places_of(is_open.arg_true(), len(rows))].zip_with(is_open, verdicts)
    return verdicts[places_of(rows, len(among))]


def with_hidden_failures(activities: pl.DataFrame, condition: Condition) -> tuple[pl.DataFrame, bool]:
    """The activities with `error_when` applied, and whether it could be judged for any."""
    among = (activities["status"] == "ok").fill_null(False) & activities["role"].ne_missing("model")
    failed = holds(condition, activities, among)
    return activities.with_columns(changed_where(failed, status=ERROR)), failed.null_count() < len(failed)
