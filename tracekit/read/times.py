"""Times as they are written, to nanoseconds since 1970."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from tracekit.errors import TracekitError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST = 2**63 - 2**61  # Leaves room to add any duration.
_TEXT = pl.col("text")
_MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_NUMBERS = {name[:size]: str(at) for at, name in enumerate(_MONTHS, 1) for size in (3, 4, 9)}
_DAYS_TO_1970 = 25569
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_YEAR = r"(?<year>\d{4}|\d\d)"
_DAY = r"(?<day>\d{1,2})(?:st|nd|rd|th)?"
_CLOCK = (
    r"(?:(?:,? +(?:at +)?|[t:])(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d)(?:[.,](?<part>\d+))?)?"
    r" *(?:(?<half>[ap])\.?m\.?)?)? *(?:z|utc|gmt)?(?:(?<zone>[+-]\d\d):?(?<zone_minute>\d\d)?)?(?: \([a-z ]+\))?$"
)
# With dashes, a year of two digits is as often the first number as the last.
_NUMERIC = r"(?<FIRST>\d{1,2})[-./] ?(?<SECOND>\d{1,2})(?:[-./] ?(?<year>\d{4})|[./](?<short>\d\d))"
DAY_FIRST = _NUMERIC.replace("FIRST", "day").replace("SECOND", "month")
MONTH_FIRST = _NUMERIC.replace("FIRST", "month").replace("SECOND", "day")
_CLEAR = (
    rf"{_DAY}\.?[-/ ](?<month>[a-z]+)\.?,?[-/ ]{_YEAR}",
    rf"(?<month>[a-z]+)\.?[- ]+{_DAY},?[- ]{_YEAR}",
    r"(?<year>\d{4})[-/.](?<month>\d{1,2}|[a-z]+)[-/.](?<day>\d{1,2})",
)
"""The spellings of a date that can be read in only one way."""


def nanoseconds(moment: object) -> int:
    """One time, as ISO 8601 or a count of nanoseconds. Without a zone it is UTC."""
    if isinstance(moment, str) and not moment.isdigit():
        parsed = datetime.fromisoformat(moment)
        since = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)) - _EPOCH
        moment = (since.days * 86_400 + since.seconds) * 10**9 + since.microseconds * 1000
    if not isinstance(moment, (int, str, float)) or not 0 <= int(moment) < _LATEST:
        raise ValueError(f"{moment!r} is not a time")
    return int(moment)


def _with_format(text: pl.Expr, spelling: str) -> pl.Expr:
    return text.str.to_datetime(spelling, time_unit="ns", strict=False, cache=False).cast(pl.Int64)


def _spellings(sample: object) -> Iterator[pl.Expr]:
    """First the sample's own spelling, if it has fixed widths: Polars reads those six times as fast."""
    if shape := re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.((?:\d{3}){1,3}))?(Z|\+00:00|)", str(sample)):
        between, fraction, zone = shape.groups()
        yield _with_format(_TEXT, f"%Y-%m-%d{between}%H:%M:%S" + (f".%{len(fraction)}f" if fraction else "") + zone)
    yield _with_format(_TEXT, "%+")
    yield _epoch()
    yield _iso8601()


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


def _given(texts: pl.Series, spelling: str) -> pl.Series:
    if spelling == "excel":
        return _standard(texts.to_frame("text").select(from_days(_TEXT)).to_series())
    # Python's `%f` is a fraction of any length, which Polars spells `%.f`.
    time = _with_format(_TEXT.str.strip_chars(), spelling.replace(".%f", "%.f"))
    try:
        return texts.to_frame("text").select(pl.when(time.is_between(0, _LATEST)).then(time)).to_series()
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise TracekitError(f"cannot use the time format {spelling}: {cause}; correct --time-format") from None


def parse_times(texts: pl.Series, given: str | None = None) -> pl.Series:
    """Null where a text is no time, or has a day and month in numbers that `given` does not explain."""
    times = _standard(texts)
    if given is not None and given != "epoch":
        times = _given(texts, given).fill_null(times)
    for date in _CLEAR:
        if times.null_count() > texts.null_count():
            rows = (times.is_null() & texts.is_not_null()).arg_true()
            times.scatter(rows, local_time(texts[rows], date))
    return times


def _standard(texts: pl.Series) -> pl.Series:
    """Each spelling sees only what the ones before it left."""
    spellings = _spellings(texts.first(ignore_nulls=True))
    times = texts.to_frame("text").select(time=next(spellings)).to_series()
    if not (is_time := times.is_between(0, _LATEST)).all():
        times = times.set(~is_time, None)
    if times.null_count() == texts.null_count():
        return times
    left = texts.to_frame("text").with_row_index("row").filter(times.is_null()).drop_nulls()
    for spelling in spellings:
        if left.is_empty():
            break
        left = left.with_columns(time=spelling)
        found = left.filter(pl.col("time").is_between(0, _LATEST))
        if len(found) == len(texts):
            return found["time"]
        times.scatter(found["row"], found["time"])
        left = left.filter(~pl.col("time").is_between(0, _LATEST).fill_null(False))
    return times


def from_days(text: pl.Expr, shift: int = 0) -> pl.Expr:
    """A spreadsheet's date that has lost its format is a count of days. Other text is left as it is."""
    days = text.str.replace(",", ".").cast(pl.Float64, strict=False) + shift - _DAYS_TO_1970
    milliseconds = (pl.when(days.is_between(0, 73_000)).then(days) * 86_400_000).round().cast(pl.Int64)
    return pl.coalesce(milliseconds.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"), text)


def local_time(texts: pl.Series, date: str) -> pl.Series:
    """Nanoseconds, or null. Without a zone a time is UTC."""
    plain = texts.str.to_lowercase().str.replace_all(r"\s", " ").str.strip_chars()
    parts = plain.str.extract_groups(f"^{_WEEKDAY}{date}{_CLOCK}").struct.unnest()
    year = (pl.coalesce("year", "short") if "short" in parts.columns else pl.col("year")).cast(pl.Int32, strict=False)
    hour, half = pl.col("hour").fill_null("0").cast(pl.Int32, strict=False), pl.col("half")
    iso = pl.format(
        "{}-{}-{}T{}:{}:{}.{}{}:{}",
        pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year),
        pl.col("month").replace(_NUMBERS),
        "day",
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "p").cast(pl.Int32) * 12),
        *(pl.col(name).fill_null("00") for name in ("minute", "second", "part")),
        pl.col("zone").fill_null("+00"),
        pl.col("zone_minute").fill_null("00"),
    )
    time = pl.when(year < 2200).then(iso).str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="ns", strict=False)
    return parts.select(pl.when(time.cast(pl.Int64) >= 0).then(time.cast(pl.Int64))).to_series()
