"""Times as they are written, to nanoseconds since 1970."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import polars as pl

from tracekit.errors import TracekitError
from tracekit.read.local_times import CLEAR, from_days, local_time

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = 2**63 - 2**61  # Leaves room to add any duration.
_TEXT = pl.col("text")


def nanoseconds(moment: object) -> int:
    """One time, as ISO 8601 or a count of nanoseconds. Without a zone it is UTC."""
    if isinstance(moment, str) and not moment.isdigit():
        parsed = datetime.fromisoformat(moment)
        moment = (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    if not isinstance(moment, str | int | float) or not 0 <= int(moment) < _LATEST:
        raise ValueError(f"{moment!r} is not a time")
    return int(moment)


def _with_format(text: pl.Expr, spelling: str) -> pl.Expr:
    return text.str.to_datetime(spelling, time_unit="ns", strict=False, cache=False).cast(pl.Int64)


def _like(sample: object) -> list[Callable[[], pl.Expr]]:
    """The sample's own spelling, if it has fixed widths: Polars reads those six times as fast."""
    shape = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.((?:\d{3}){1,3}))?(Z|\+00:00|)", str(sample))
    if shape is None:
        return []
    between, fraction, zone = shape.groups()
    spelling = f"%Y-%m-%d{between}%H:%M:%S" + (f".%{len(fraction)}f" if fraction else "") + zone
    return [lambda: _with_format(_TEXT, spelling)]


def _rfc3339() -> pl.Expr:
    return _with_format(_TEXT, "%+")


def _epoch() -> pl.Expr:
    """The unit is told by the size, and the digits never pass through a float."""
    parts = _TEXT.str.strip_chars().str.replace(",", ".", literal=True).str.splitn(".", 2)
    whole = parts.struct[0].cast(pl.Int64, strict=False)
    billionths = parts.struct[1].fill_null("").str.pad_end(9, "0")
    fraction = pl.when(billionths.str.contains("^[0-9]+$")).then(billionths.str.head(9)).cast(pl.Int64)
    size = pl.when(whole < 10**10).then(10**9).when(whole < 10**13).then(10**6).when(whole < 10**16).then(10**3)
    unit = size.otherwise(1).cast(pl.Int64)
    return pl.when(whole >= 0).then(whole * unit + fraction * unit // 10**9)


def _iso8601() -> pl.Expr:
    """The looser spellings: a space for the T, no seconds, no zone, a short zone, a decimal comma."""
    parts = _TEXT.str.extract_groups(
        r"(?i)^\s*(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[T _]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?"
        r"\s*(?:Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?)?(?: UTC|\[[^\]]+\])?\s*$"
    ).struct
    defaults = ["", "", "", "0", "0", "0", "0", "+00", "00"]
    pieces = [parts[index].fill_null(default) for index, default in enumerate(defaults)]
    return _with_format(pl.format("{}-{}-{}T{}:{}:{}.{}{}:{}", *pieces), "%Y-%m-%dT%H:%M:%S%.f%:z")


_SPELLINGS: tuple[Callable[[], pl.Expr], ...] = (_rfc3339, _epoch, _iso8601)


def _given(texts: pl.Series, spelling: str) -> pl.Series:
    if spelling == "excel":
        return _standard(texts.to_frame("text").select(from_days(_TEXT)).to_series())
    if spelling == "epoch":
        return _standard(texts)
    # Python's `%f` is a fraction of any length, which Polars spells `%.f`.
    time = _with_format(_TEXT.str.strip_chars(), spelling.replace(".%f", "%.f"))
    try:
        return texts.to_frame("text").select(pl.when(time.is_between(0, _LATEST)).then(time)).to_series()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise TracekitError(f"cannot use the time format {spelling}: {cause}; correct --time-format") from None


def parse_times(texts: pl.Series, given: str | None = None) -> pl.Series:
    """Null where a text is no time, or has a day and month in numbers that `given` does not explain."""
    times = _standard(texts) if given is None else _given(texts, given)
    if given is not None:
        times = times.fill_null(_standard(texts))
    for date in CLEAR:
        if times.null_count() > texts.null_count():
            rows = (times.is_null() & texts.is_not_null()).arg_true()
            times.scatter(rows, local_time(texts[rows], date))
    return times


def _standard(texts: pl.Series) -> pl.Series:
    """Each spelling sees only what the ones before it left."""
    times = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    left = texts.to_frame("text").with_row_index("row").drop_nulls()
    for spelling in (*_like(left["text"].first()), *_SPELLINGS):
        if left.is_empty():
            break
        left = left.with_columns(time=spelling())
        found = left.filter(pl.col("time").is_between(0, _LATEST))
        if len(found) == len(texts):
            return found["time"]
        times.scatter(found["row"], found["time"])
        left = left.filter(~pl.col("time").is_between(0, _LATEST).fill_null(False))
    return times
