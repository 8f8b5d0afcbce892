"""A trajectory may name the file in which it goes on."""

import os

import polars as pl

from tracekit.frames import has_any, left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.steps.spans.replays import in_trace_order


def with_continuations(spans: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """Each continuation joins the trace that it continues, and comes after it even if it has no times."""
    if not has_any(spans, "continued_in"):
        return spans
    roots = spans.filter(pl.col("parent").is_null(), pl.col("history").is_not_null())
    parts = {
        (os.path.abspath(diagnostics.files[row["file"]]), row["history"]): row
        for row in roots.select("file", "trace", "history", "continued_in", "t0", "t1").iter_rows(named=True)
    }
    following = {
        (path, history): (os.path.abspath(os.path.join(os.path.dirname(path), row["continued_in"])), history)
        for (path, history), row in parts.items()
        if row["continued_in"]
    }
    missing = sum(key not in parts for key in following.values())
    diagnostics.skip(missing, "continuation", "whose file was not given")
    moves = []
    for key in sorted(following.keys() - following.values()):
        trace, end = parts[key]["trace"], parts[key]["t1"]
        while key in following and (row := parts.pop(key := following[key], None)):
            shift = max(end + 1 - row["t0"], 0)
            moves.append((row["file"], row["trace"], trace, shift))
            end = row["t1"] + shift
    schema = spans.select("file", "trace", head="trace", shift="t0").schema
    spans = left_join(spans, pl.DataFrame(moves, schema, orient="row"), "file", "trace")
    spans = spans.with_columns(pl.col("t0", "t1") + pl.col("shift").fill_null(0), trace=pl.coalesce("head", "trace"))
    return in_trace_order(spans.drop("head", "shift"))
