"""Times as people and spreadsheets spell them."""

import polars as pl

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
CLEAR = (
    rf"{_DAY}\.?[-/ ](?<month>[a-z]+)\.?,?[-/ ]{_YEAR}",
    rf"(?<month>[a-z]+)\.?[- ]+{_DAY},?[- ]{_YEAR}",
    r"(?<year>\d{4})[-/.](?<month>\d{1,2}|[a-z]+)[-/.](?<day>\d{1,2})",
)
"""The spellings of a date that can be read in only one way."""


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
