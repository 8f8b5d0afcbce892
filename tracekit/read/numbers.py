"""Numbers as people write them: with a decimal comma, thousands separators, or a unit of time."""

from decimal import Decimal

import polars as pl

from tracekit.model import MILLISECOND, SECOND
from tracekit.values import as_text

_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "ms": MILLISECOND, "s": SECOND, "sec": SECOND}
_UNITS |= {"m": 60 * SECOND, "min": 60 * SECOND, "h": 3600 * SECOND}
_GROUPED = r"^[1-9]\d{0,2}(?:MARK\d{3})+"
_AMBIGUOUS = r"^[1-9]\d{0,2}[.,]\d{3}$"
_WITH_COMMA = r"^-?(?:0|[1-9][0-9]*|[1-9][0-9]{0,2}(?:[. \xa0\u202f][0-9]{3})+)(?:,[0-9]+(?:[eE][+-][0-9]+)?)?$"


def plain_decimals(column: pl.Series) -> pl.Series:
    """A column of a table, with `12,5` as `12.5` and `1e-05` as `0.00001`. Other text stays as it is."""
    with_comma = column.filter(column.str.contains(",", literal=True))
    # `1,234` alone may be thousands, and `1,2` beside `1,2,3` is a list.
    if not with_comma.str.strip_prefix("-").str.contains(_AMBIGUOUS).all():
        is_number = column.str.contains(_WITH_COMMA)
        if (is_number | ~column.str.contains("[0-9]")).all():
            column = column.str.replace_all(r"[.\s]", "").str.replace(",", ".").zip_with(is_number, column)
    # Programs write an exponent with its sign. Without one, as in `1e5`, the text may be an id.
    scientific = column.filter(column.str.contains(r"^-?[0-9](?:\.[0-9]+)?[eE][+-][0-9]{1,3}$")).unique()
    return column.replace({text: as_text(Decimal(text)) for text in scientific}) if len(scientific) else column


def _without_symbols(text: pl.Expr) -> pl.Expr:
    return (
        text.str.strip_chars().str.replace_all(r"^[$€£]\s*|\s*[$€£]$", "").str.replace_all(r"[\s'\u2019](\d{3})", "$1")
    )


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _parse(text: pl.Expr, point: str, separator: str) -> pl.Expr:
    grouped = text.str.contains(_GROUPED.replace("MARK", f"[{separator}]") + rf"(?:[{point}]\d*)?$")
    digits = text.str.replace_all(separator, "", literal=True).str.replace(point, ".", literal=True)
    return pl.when(grouped | ~text.str.contains(separator, literal=True)).then(_float(digits))


def amount(text: pl.Expr) -> pl.Expr:
    """`1,234` is read as the other values of its file show, and is null if they show nothing."""
    text = _without_symbols(text)
    with_point, with_comma = _parse(text, ".", ","), _parse(text, ",", ".")
    points = (with_point.is_not_null() & with_comma.is_null()).any().over("file")
    commas = (with_comma.is_not_null() & with_point.is_null()).any().over("file")
    return (
        pl.when(~text.str.contains(_AMBIGUOUS)).then(pl.coalesce(with_point, with_comma))
        .when(commas & ~points).then(with_comma)
        .when(~commas & (points | text.str.contains(".", literal=True))).then(with_point)
    )  # fmt: skip


def whole(text: pl.Expr) -> pl.Expr:
    """A count has no fraction, so a point or comma before three digits separates thousands."""
    text = _without_symbols(text)
    grouped = text.str.contains(_GROUPED.replace("MARK", "[.,]") + "$")
    return pl.when(grouped).then(_float(text.str.replace_all("[.,]", ""))).otherwise(amount(text))


def length(text: pl.Expr, unit: int) -> pl.Expr:
    """Nanoseconds, from a number of `unit`, a number with its own unit, or hours:minutes:seconds."""
    own = text.str.extract_groups(r"^\s*([\d.,]+)\s*([a-zµ]+)\s*$").struct
    clock = text.str.extract_groups(r"^(?:1899-12-3[01] )?(\d+):(\d\d):(\d\d(?:[.,]\d+)?)$").struct
    return pl.coalesce(
        amount(text) * unit,
        amount(own[0]) * own[1].replace_strict(_UNITS, default=None, return_dtype=pl.Int64),
        (_float(clock[0]) * 3600 + _float(clock[1]) * 60 + _float(clock[2].str.replace(",", "."))) * SECOND,
    )
