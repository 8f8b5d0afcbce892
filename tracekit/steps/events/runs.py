"""Events, put in order within their runs, to activities."""

import polars as pl

from tracekit.frames import has_any, sum_of_known
from tracekit.model import MILLISECOND
from tracekit.steps.activities import OK, before, completed, run_code, starts_run
from tracekit.steps.events.lifecycle import paired
from tracekit.steps.events.spoken import with_spoken

_UNTIMED_GAP = 10 * MILLISECOND  # The distance between events in a run that has no times.


def event_activities(events: pl.DataFrame) -> pl.DataFrame:
    """`events` are in the order of their files and lines."""
    timed = has_any(events, "end") or has_any(events, "duration")
    missing = [name for name in ("start", "end", "duration") if name not in events.columns]
    events = events.with_columns(pl.lit(None, pl.Int64).alias(name) for name in missing)
    status = pl.col("status").fill_null("ok") if "status" in events.columns else OK
    events = events.with_columns(pl.col("duration").cast(pl.Int64), status=status)
    if timed:
        start, end, length = pl.col("start"), pl.col("end"), pl.col("duration")
        is_step = pl.col("kind").is_in(["state", "tool"])
        events = events.with_columns(start=pl.coalesce(start, pl.when(is_step).then(end - length), end)).with_columns(
            end=pl.when(is_step).then(pl.coalesce(pl.when(end >= start).then(end), start + length))
        )
        events = events.with_columns(duration=pl.coalesce(end - start, length))
    events = _in_order(events).with_columns(t1=pl.coalesce("end", "t0") if timed else "t0")
    events = events.with_columns(lasts_on=pl.col("duration").is_null() if timed else True)
    if has_any(events, "from"):
        events = _with_from_states(events)
    events = with_spoken(events)
    has_lifecycle = (events["kind"] != "state").any()
    found = paired(events) if has_lifecycle else completed(events.with_columns(role=pl.lit("state")))
    if has_any(found, "input_tokens") or has_any(found, "output_tokens"):
        return found.with_columns(pl.coalesce("tokens", sum_of_known(pl.col("input_tokens"), pl.col("output_tokens"))))
    return found


def _in_order(events: pl.DataFrame) -> pl.DataFrame:
    """Sorted by run, and by time, `seq` and file order within it, with that order as `t0`."""
    tiebreakers = ["seq"] if has_any(events, "seq") else []
    if events["start"].has_nulls() or any(events[name].has_nulls() for name in tiebreakers):
        events = events.sort("file", "line", maintain_order=True)
    if not (codes := events.select(run_code).to_series()).is_sorted():
        events = events[codes.arg_sort()]
    if tiebreakers:
        events = events.with_columns(pl.col("seq").forward_fill().over("run"))
    if not events["start"].has_nulls():
        return by_time(events.with_columns(t0="start"), tiebreakers)
    latest = pl.coalesce("end", "start").forward_fill()
    events = events.with_columns(t0=pl.coalesce("start", latest).backward_fill().over("run"))
    events = events.sort(run_code, "t0", *tiebreakers, maintain_order=True)
    return events.with_columns(pl.col("t0").fill_null(pl.int_range(pl.len()).over("run") * _UNTIMED_GAP))


def by_time(frame: pl.DataFrame, tiebreakers: list[str]) -> pl.DataFrame:
    """Sort rows that already stand together by run. Logs are mostly in order, and then this is one comparison."""
    gap = pl.col("t0") - pl.col("t0").shift()
    in_order = frame.select((starts_run | (gap > 0 if tiebreakers else gap >= 0)).all()).item()
    return frame if in_order else frame.sort(run_code, "t0", *tiebreakers, maintain_order=True)


def _with_from_states(events: pl.DataFrame) -> pl.DataFrame:
    """A run's first `from` is a step too. A later one that is not where the run was becomes `claimed`."""
    is_step = pl.col("kind") == "state"
    previous = before(pl.when(is_step).then("label").forward_fill().over("run"))
    source = pl.when(is_step).then("from")
    events = events.with_columns(
        claimed=pl.when(source != previous).then(source), opens=source.is_not_null() & previous.is_null()
    )
    events = events.with_row_index("order")
    openings = events.filter("opens").select(
        "order", "run", "kind", "t0", "file", "line", label="from", t1="t0", lasts_on=True, status=OK
    )
    return pl.concat([openings, events], how="diagonal").sort("order", maintain_order=True).drop("order", "opens")
