"""A workflow that is recovered after a crash runs again from the top, and reports its finished steps again."""

import polars as pl

from tracekit.frames import has_any, left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.steps.tree import marked

_EXECUTION = "replayed_in"
_PASS = (_EXECUTION, "trace", "pass_number")


def without_replays(spans: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """A recovery joins the trace that crashed, less the steps that it repeats. `parent` is still an id."""
    if not has_any(spans, _EXECUTION):
        return spans
    is_workflow = pl.col("role") == "workflow"
    own = spans.with_row_index("row").filter(pl.col(_EXECUTION).is_not_null(), is_workflow | (pl.col("role") == "node"))
    own = own.sort("t0", maintain_order=True).with_columns(pass_number=is_workflow.cum_sum().over(_EXECUTION, "trace"))
    # A crash loses the workflow's own span. Where that span is there, an id that comes again is another run.
    passes = own.group_by(_PASS, maintain_order=True).agg(ended=is_workflow.any())
    passes = passes.with_columns(run_number=pl.col("ended").shift(fill_value=True).cum_sum().over(_EXECUTION))
    if not passes.select(_EXECUTION, "run_number").is_duplicated().any():
        return spans
    steps = own.filter(~is_workflow).join(passes, on=_PASS, maintain_order="left")
    steps = steps.with_columns(nth=pl.col("row").cum_count().over(*_PASS, "label"))
    replayed = steps.filter(~pl.struct(_EXECUTION, "run_number", "label", "nth").is_first_distinct())["row"]
    diagnostics.skip(len(replayed), "span", "replayed on recovery")
    moves = passes.select("trace", crashed=pl.col("trace").first().over(_EXECUTION, "run_number"))
    moves = moves.filter(pl.col("trace") != pl.col("crashed")).unique("trace", keep="first")
    spans = left_join(spans.filter(~marked(replayed, len(spans))), moves, "trace")
    return in_trace_order(spans.with_columns(trace=pl.coalesce("crashed", "trace")).drop("crashed"))


def in_trace_order(spans: pl.DataFrame, *tiebreakers: pl.Expr) -> pl.DataFrame:
    """Traces are sorted by when they began, since a trace's code would depend on what the process read before."""
    traces = spans.group_by("trace").agg(pl.col("t0").min()).sort("t0", pl.col("trace").cast(pl.String))
    ranks = left_join(spans.select("trace"), traces.select("trace").with_row_index("rank"), "trace")["rank"]
    return spans.sort(ranks, "t0", *tiebreakers, maintain_order=True)
