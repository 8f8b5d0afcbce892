"""Attempts that have no span of their own, and are known only from a counter or from span events."""

import polars as pl

from tracekit.frames import changed_where, left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.steps.activities import DATA, ERROR, TOKEN_KINDS, USAGE
from tracekit.steps.spans.replays import in_trace_order

# Each attempt becomes a row, so a huge counter could exhaust memory. All steps share a budget of rows.
_MAX_PER_STEP, _MIN_PER_STEP, _BUDGET = 10_000, 20, 1_000_000
_ONLY_ON_LAST_ATTEMPT = ("id", "asked", *TOKEN_KINDS, *USAGE)


def with_earlier_attempts(spans: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """Each is a failed span of no length, just before the span of the last attempt. `parent` is still an id."""
    spans = spans.with_columns(last_attempt="id")
    if not spans.select(((pl.col("attempt") > 1) | pl.col("failed_attempt")).any()).item():
        return spans
    earlier = _earlier_attempt_counts(spans)
    kept = earlier.clip(0, min(_MAX_PER_STEP, max(_MIN_PER_STEP, _BUDGET // max(1, int((earlier > 0).sum())))))
    diagnostics.skip(int((earlier - kept).sum()), "attempt", "beyond the most that are read for one step")
    rows = pl.DataFrame({"left": kept, "earlier": kept}).with_row_index("row")
    rows = rows.with_columns(left=pl.int_ranges("left", -1, -1)).explode("left")
    # For ordering, the attempts share the span's time. Else a branch that began with it would follow a failure.
    share = (pl.col("t1") - pl.col("t0")) // (rows["earlier"] + 1)
    begins = pl.col("t0") + share * (rows["earlier"] - rows["left"])
    changes = {
        "status": ERROR,
        "t1": begins + share,
        "end": pl.col("start"),
        "duration": pl.when("timed").then(0),
        "incomplete": pl.lit(False),
    }
    results = [name for name in spans.columns if name.removeprefix(DATA).partition(".")[0] == "result"]
    changes |= dict.fromkeys([*_ONLY_ON_LAST_ATTEMPT, *results], pl.lit(None))
    return in_trace_order(spans[rows["row"]].with_columns(*changed_where(rows["left"] > 0, **changes), t0=begins))


def _earlier_attempt_counts(spans: pl.DataFrame) -> pl.Series:
    next_at = (pl.col("t0") + (pl.col("retry_wait").clip(0, 1e8) * 1e9).cast(pl.Int64)).max()
    failures = spans.filter("failed_attempt").group_by("trace", id="parent").agg(failures=pl.len(), next_at=next_at)
    counted = left_join(spans.select("trace", "id", "attempt", "status", "t1"), failures, "trace", "id")
    # The last failure of a span that failed is that span itself, unless it lasted until another attempt.
    itself = (pl.col("status") == "error") & (pl.col("t1") < pl.col("next_at")).fill_null(True)
    by_events = pl.col("failures").cast(pl.Int64) - itself.cast(pl.Int64)
    return counted.select(pl.max_horizontal(pl.col("attempt") - 1, by_events, 0)).to_series()
