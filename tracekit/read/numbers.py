"""Numbers as people write them: with a decimal comma, thousands separators, or a unit of time."""

import polars as pl

from tracekit.model import MILLISECOND, SECOND

_UNITS = {"ns": 1, "us": 1000, "µs": 1000, "ms": MILLISECOND, "s": SECOND, "sec": SECOND}
_UNITS |= {"m": 60 * SECOND, "min": 60 * SECOND, "h": 3600 * SECOND}
_GROUPED = r"^[1-9]\d{0,2}(?:MARK\d{3})+"
_EITHER = r"^[1-9]\d{0,2}[.,]\d{3}$"


def _bare(text: pl.Expr) -> pl.Expr:
    return (
        text.str.strip_chars().str.replace_all(r"^[$€£]\s*|\s*[$€£]$", "").str.replace_all(r"[\s'\u2019](\d{3})", "$1")
    )


def _float(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Float64, strict=False)


def _read(text: pl.Expr, point: str, separator: str) -> pl.Expr:
    grouped = text.str.contains(_GROUPED.replace("MARK", f"[{separator}]") + rf"(?:[{point}]\d*)?$")
    digits = text.str.replace_all(separator, "", literal=True).str.replace(point, ".", literal=True)
    return pl.when(grouped | ~text.str.contains(separator, literal=True)).then(_float(digits))


def amount(text: pl.Expr) -> pl.Expr:
    """`1,234` is read as the other values of its file show, and is null if they show nothing."""
    text = _bare(text)
    with_point, with_comma = _read(text, ".", ","), _read(text, ",", ".")
    points = (with_point.is_not_null() & with_comma.is_null()).any().over("file")
    commas = (with_comma.is_not_null() & with_point.is_null()).any().over("file")
    return (
        pl.when(~text.str.contains(_EITHER)).then(pl.coalesce(with_point, with_comma))
        .when(commas & ~points).then(with_comma)
        .when(~commas & (points | text.str.contains(".", literal=True))).then(with_point)
    )  # fmt: skip


def whole(text: pl.Expr) -> pl.Expr:
    """A count has no fraction, so a mark before three digits parts thousands."""
    text = _bare(text)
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
