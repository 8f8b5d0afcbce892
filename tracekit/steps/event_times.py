"""The times of events. Whether the day or the month comes first is a question about a whole file."""

import polars as pl

from tracekit.errors import TracekitError
from tracekit.model import SECOND
from tracekit.read.ledger import Ledger, Unreadable
from tracekit.read.local_times import DAY_FIRST, MONTH_FIRST, local_time
from tracekit.read.times import parse_times
from tracekit.wording import clipped

_FIELDS = ("start", "end")
_DAY_COUNTS = (36_526 * SECOND, 54_789 * SECOND)  # As a spreadsheet counts the years 2000 to 2049.


def with_times(events: pl.DataFrame, spelling: str | None, ledger: Ledger) -> pl.DataFrame:
    """An event whose time cannot be read is a fault, and keeps its place in the file.

    A date in numbers keeps its text and both of its readings, until `with_days_settled` has seen all of its file.
    """
    for name in (name for name in _FIELDS if name in events.columns):
        texts = events[name]
        events = events.with_columns(times := parse_times(texts, spelling).alias(name))
        if spelling is None:
            _refuse_day_counts(events, name, ledger)
        if times.null_count() == texts.null_count():
            continue
        unread = times.is_null() & texts.is_not_null()
        if spelling is None:
            by_day, by_month = local_time(texts, DAY_FIRST), local_time(texts, MONTH_FIRST)
            if (undecided := unread & (by_day.is_not_null() | by_month.is_not_null())).any():
                both = pl.when(undecided).then(pl.struct(text=texts, by_day=by_day, by_month=by_month))
                events, unread = events.with_columns(both.alias(f"{name}?")), unread & ~undecided
        why = f"does not fit the time format {spelling}" if spelling else "is not a time"
        ledger.faults += [
            Unreadable(file, line, f"`{clipped(text, 40)}` {why}")
            for file, line, text in events.select("file", "line", texts).filter(unread).rows()
        ]
    return events


def _refuse_day_counts(events: pl.DataFrame, name: str, ledger: Ledger) -> None:
    """In a CSV, 46106.5 is a spreadsheet's date, or seconds since something began. Its batches have one file each."""
    if len(events) and (path := ledger.files[events["file"][0]]).lower().endswith((".csv", ".tsv")):
        timed = events.select("line", name).drop_nulls()
        if len(timed) and timed[name].is_between(*_DAY_COUNTS).all():
            raise TracekitError(
                f"{path}:{timed['line'][0]}: the times may be a spreadsheet's days, or seconds; "
                "say which with --time-format excel or --time-format epoch"
            )


def with_days_settled(events: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    names = [name for name in _FIELDS if f"{name}?" in events.columns]
    if not names:
        return events
    dates = pl.concat(
        events.select("file", "line", date=f"{name}?").drop_nulls("date").unnest("date") for name in names
    )
    days, months = (pl.col(other).is_null().any().over("file") for other in ("by_month", "by_day"))
    unclear = dates.filter(days == months, pl.col("by_day") != pl.col("by_month"))
    if len(unclear):
        file, line, text = unclear.select("file", "line", "text").row(0)
        raise TracekitError(
            f"{ledger.files[file]}:{line}: cannot tell the day from the month in `{clipped(text, 40)}`; "
            "say how times are written, as in --time-format '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %I:%M %p'"
        )
    day_first = pl.col("file").is_in(dates.filter(days)["file"].unique().implode())
    for name in names:
        by_day, by_month = (pl.col(f"{name}?").struct[reading] for reading in ("by_day", "by_month"))
        settled = pl.coalesce(name, pl.when(day_first).then(by_day), by_month, by_day)
        events = events.with_columns(settled).drop(f"{name}?")
    return events
