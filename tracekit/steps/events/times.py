"""The times of events. Whether the day or the month comes first is a question about a whole file."""

import polars as pl

from tracekit.errors import TracekitError
from tracekit.frames import has_any
from tracekit.model import MILLISECOND, SECOND
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.times import DAY_FIRST, MONTH_FIRST, local_time, parse_times
from tracekit.wording import clipped

TIME_FIELDS = ("start", "end")
_DAY_COUNTS = (36_526 * SECOND, 54_789 * SECOND)  # As a spreadsheet counts the years 2000 to 2049.


def with_times(events: pl.DataFrame, time_format: str | None, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """An event whose time cannot be read is a fault, and keeps its place in the file.

    A date in numbers keeps its text and both of its readings, until `with_days_settled` has seen all of its file.
    """
    for name in (name for name in TIME_FIELDS if name in events.columns):
        texts = events[name]
        events = events.with_columns(times := parse_times(texts, time_format).alias(name))
        if time_format is None:
            _refuse_day_counts(events, name, diagnostics)
        if times.null_count() == texts.null_count():
            continue
        unread = times.is_null() & texts.is_not_null()
        if time_format is None:
            by_day, by_month = local_time(texts, DAY_FIRST), local_time(texts, MONTH_FIRST)
            if (ambiguous := unread & (by_day.is_not_null() | by_month.is_not_null())).any():
                both = pl.when(ambiguous).then(pl.struct(text=texts, by_day=by_day, by_month=by_month))
                events, unread = events.with_columns(both.alias(f"{name}?")), unread & ~ambiguous
        why = f"does not fit the time format {time_format}" if time_format else "is not a time"
        for file, line, text in events.select("file", "line", texts).filter(unread).rows():
            diagnostics.faults.append(Unreadable(file, line, f"`{clipped(text, 40)}` {why}"))
    if has_any(events, "start") and has_any(events, "end"):
        for file, line in events.filter(pl.col("end") < pl.col("start") - MILLISECOND).select("file", "line").rows():
            diagnostics.faults.append(
                Unreadable(file, line, "it ends before it starts; check its times and their zones")
            )
    return events


def _refuse_day_counts(events: pl.DataFrame, name: str, diagnostics: ReadDiagnostics) -> None:
    """In a CSV, 46106.5 is a spreadsheet's date, or seconds since something began. Its batches have one file each."""
    if len(events) and (path := diagnostics.files[events["file"][0]]).lower().endswith((".csv", ".tsv")):
        timed = events.select("line", name).drop_nulls()
        if len(timed) and timed[name].is_between(*_DAY_COUNTS).all():
            raise TracekitError(
                f"{path}:{timed['line'][0]}: the times may be a spreadsheet's days, or seconds; "
                "say which with --time-format excel or --time-format epoch"
            )
