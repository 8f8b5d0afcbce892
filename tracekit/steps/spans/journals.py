"""Steps that are known only from a journal: span events that say where each begins and ends."""

import polars as pl

from tracekit.frames import changed_where, has_any, left_join, positions
from tracekit.steps.activities import ERROR

ENTRY = pl.Enum(["attempt", "begins", "ends"])
_JOURNAL = ["trace", "journal"]
_NEVER = 2**63 - 1


def with_journal_steps(spans: pl.DataFrame) -> pl.DataFrame:
    """Each step gets its end, and the number of its attempt. `parent` is still an id, and rows are in time order."""
    if not has_any(spans, "entry"):
        return spans
    entries = spans.with_row_index("row").drop_nulls("entry")
    attempts = entries.filter(entry="attempt").select("trace", "id", "t1", "status", journal=pl.coalesce("parent", 0))
    events = entries.join(attempts.select("trace", "journal", parent="id"), on=["trace", "parent"]).sort("row")
    steps = _paired(events)
    steps = steps.join(_failures(steps, attempts.filter(status="error")), on="row", how="left")
    known = left_join(positions(len(spans)).to_frame("row"), steps, "row")
    # A step that never ended is its own last failure.
    gave_up = known["ended"].is_null() & known["failures"].is_not_null()
    end = known["ended"].fill_null(known["failed_at"])
    changes = changed_where(
        known["began"].is_not_null(),
        t1=pl.coalesce(end, "t0"),
        end=end,
        duration=end - pl.col("start"),
        incomplete=end.is_null(),
        attempt=known["failures"].cast(pl.Int64) + (~gave_up).cast(pl.Int64),
        status=pl.when(gave_up).then(ERROR).otherwise("status"),
    )
    return spans.with_columns(changes)


def _paired(events: pl.DataFrame) -> pl.DataFrame:
    """An end does not name its step, but the ends' positions rise in the order in which the steps began."""
    nth = pl.int_range(pl.len()).over(_JOURNAL)
    begins = events.filter(entry="begins").select(*_JOURNAL, "row", began="t0", nth=nth)
    ends = events.filter(entry="ends").sort("position", "row").select(*_JOURNAL, ended="t0", nth=nth)
    steps = begins.join(ends, on=[*_JOURNAL, "nth"], how="left")
    return steps.with_columns(ended=pl.when(pl.col("ended").is_not_null()).then(pl.max_horizontal("began", "ended")))


def _failures(steps: pl.DataFrame, failed: pl.DataFrame) -> pl.DataFrame:
    """A failed attempt counts for the step that was open; of several, for the one that stayed open longest."""
    until = pl.col("ended").fill_null(_NEVER)
    longest = steps.sort("began", "row").filter(until == until.cum_max().over(_JOURNAL))
    matched = failed.sort("t1").join_asof(longest, left_on="t1", right_on="began", by=_JOURNAL, check_sortedness=False)
    matched = matched.drop_nulls("row").filter(pl.col("t1") < until)
    return matched.group_by("row").agg(failures=pl.len(), failed_at=pl.col("t1").max())
