"""The durations, tokens and costs of events. A value that cannot be read is a fault."""

import polars as pl

from tracekit.read import numbers
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.steps.activities import number
from tracekit.wording import clipped

_MISSING = ["", "-", "na", "n/a", "nan", "nat", "none", "null", "nil"]


def amounts(rows: pl.DataFrame, text: pl.Expr, field: str, diagnostics: ReadDiagnostics, unit: int = 1) -> pl.Series:
    """`unit` is a duration's, in nanoseconds."""
    cells, text = rows.select("file", "line", text=text), pl.col("text")
    counts = field.endswith("tokens")
    plain = cells.select(text.cast(pl.UInt32, strict=False) if counts else number(text) * unit).to_series()
    if plain.null_count() == cells["text"].null_count():
        return plain.cast(pl.Float64)
    if field == "duration":
        value = numbers.length(text, unit)
    else:
        value = numbers.whole(text) if counts else numbers.amount(text)
    cells = cells.with_columns(value=value).with_columns(
        pl.when(pl.col("value").is_between(0, 1e15 * unit)).then("value")
    )
    # An object under such a name is data, and so is a `cost` or `sequence` in words.
    ambiguous = text.str.contains(r"^\d+[.,]\d{3}$")
    must_be_number = ~text.str.contains(r"^[\[{]") if counts or field == "duration" else ambiguous
    bad = cells.filter(
        pl.col("value").is_null(), must_be_number, ~text.str.strip_chars().str.to_lowercase().is_in(_MISSING)
    )
    for file, line, written, unclear in bad.select("file", "line", text, ambiguous.alias("ambiguous")).rows():
        why = "may be a fraction or thousands; write it with no separator" if unclear else "is not a number from 0 up"
        diagnostics.faults.append(Unreadable(file, line, f"its {field}, `{clipped(written, 40)}`, {why}"))
    return cells["value"]


def unreadable(text: pl.Expr, amount: pl.Expr | None) -> pl.Expr | None:
    """Whether something was written that gave no amount. It may be other data, so only a rule that needs it objects."""
    return None if amount is None else amount.is_null() & ~text.str.strip_chars().str.to_lowercase().is_in(_MISSING)
