"""Which traces make one run, and which spans make one activity across an interrupt."""

import polars as pl

from tracekit.frames import changed_where, has_any, hashed, left_join
from tracekit.rules.keys import Trace
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA, INTERRUPTED, RUN, fold, lengthened
from tracekit.steps.tree import holding, marked, nearest, nearest_or_self, without_cycles

_PAUSED = (pl.col("status") == "interrupted") & pl.col("role").is_not_null()
_NO_LINKS = pl.DataFrame(schema={"trace": RUN, "earlier": RUN})
_VISIT = ("role", "label", "visit")
# A graph that is given new input spends two supersteps on it before any node runs. One that is resumed spends
# none, or one if its state was edited while it waited.
_RESUMES_WITHIN = 2


def with_runs(spans: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    """The spans with their `run`, which is null where they lack the field that makes one."""
    if trace.run == "trace":
        return spans.with_columns(run="trace")
    if trace.run is not None and trace.run != "conversation":
        return spans.with_columns(run=_by_field(spans, own_path(trace.run)))
    if has_any(spans, "conversation"):
        spans = spans.with_columns(pl.col("conversation").drop_nulls().first().over("trace"))
    if trace.run == "conversation":
        return spans.with_columns(run=pl.col("conversation").cast(RUN))
    links = pl.concat([_links_by_interrupt(spans), _links_by_round(spans), _links_by_id(spans), _span_links(spans)])
    links = links.filter(pl.col("trace") != pl.col("earlier")).unique("trace", keep="first")
    if links.is_empty():
        return spans.with_columns(run="trace")
    traces = spans.select(pl.col("trace").unique()).with_row_index("row")
    earlier = traces.rename({"trace": "earlier", "row": "parent"})
    traces = left_join(traces, links.join(earlier, on="earlier"), "trace")
    parent = without_cycles(traces["parent"])
    runs = traces.select("trace", run=pl.col("trace").gather(nearest_or_self(parent, parent.is_null())))
    return left_join(spans, runs, "trace")


def _by_field(spans: pl.DataFrame, field: str) -> pl.Series:
    value = pl.col(DATA + field)
    if field.partition(".")[0] not in ("args", "result"):
        ancestor = nearest_or_self(spans["parent"], spans[DATA + field].is_not_null())
        only = pl.when(value.drop_nulls().n_unique() == 1).then(value.drop_nulls().first()).over("trace")
        spans = spans.with_columns(pl.coalesce(value.gather(ancestor), only))
    # A model call goes with the call that it asked for, so that its tokens are counted.
    asked_for = pl.when(pl.col("role") == "model").then(value.backward_fill().over("trace"))
    return spans.select(pl.coalesce(value, asked_for).cast(RUN)).to_series()


def _links_by_interrupt(spans: pl.DataFrame) -> pl.DataFrame:
    if not spans.select(_PAUSED.any()).item():
        return _NO_LINKS
    identified = pl.col("visit").is_not_null() | (pl.col("conversation").is_not_null() & (pl.col("role") != "agent"))
    visits = spans.filter(pl.col("role").is_not_null() & identified).sort("t0", maintain_order=True)
    earlier = pl.when(_PAUSED).then("trace").shift().over("conversation", *_VISIT)
    return visits.select("trace", earlier=earlier)


def _links_by_id(spans: pl.DataFrame) -> pl.DataFrame:
    if not has_any(spans, "continues"):
        return _NO_LINKS
    workflows = spans.filter(role="workflow").sort("t0", maintain_order=True)
    earlier = workflows.select("label", continues="call_id", earlier="trace")
    links = workflows.join(earlier, on=["label", "continues"], maintain_order="left_right")
    return links.select("trace", "earlier")


def _span_links(spans: pl.DataFrame) -> pl.DataFrame:
    """A trace whose root links to one other goes on with that one's run, if there is one and no other trace does.

    So the jobs of a scheduler stay apart, unless a dialect says that such links always stay inside a run.
    """
    if not has_any(spans, "link"):
        return _NO_LINKS
    link = pl.col("link").drop_nulls()
    traces = spans.group_by("trace", maintain_order=True).agg(
        link=pl.when(link.n_unique() == 1).then(link.first()),
        always=pl.col("follows_link").any(),
        has_steps=pl.col("role").is_not_null().any(),
    )
    targets = traces.select(link=hashed(pl.col("trace").cast(pl.String))).with_row_index("row")
    parent = without_cycles(left_join(traces, targets, "link")["row"])
    leads_to_steps = traces["has_steps"] | holding(parent, traces["has_steps"])
    traces = traces.with_columns(earlier=pl.col("trace").gather(parent), leads=leads_to_steps)
    is_only = pl.col("leads") & (pl.col("leads").sum().over("earlier") == 1)
    goes_on = pl.col("always") | (is_only & nearest(parent, traces["has_steps"]).is_not_null())
    return traces.filter(goes_on).select("trace", "earlier").drop_nulls()


def _links_by_round(spans: pl.DataFrame) -> pl.DataFrame:
    """A graph that stopped at a breakpoint or a crash raises no interrupt, but goes on counting its supersteps."""
    if not has_any(spans, "round") or not has_any(spans, "conversation"):
        return _NO_LINKS
    outermost = nearest(spans["parent"], spans["round"].is_not_null()).is_null()
    nodes = spans.filter(outermost).drop_nulls(["round", "conversation"])
    traces = nodes.group_by("conversation", "trace").agg(
        pl.col("t0").min(), first=pl.col("round").min(), last=pl.col("round").max()
    )
    traces = traces.sort("t0").with_columns(
        earlier=pl.col("trace").shift().over("conversation"),
        gap=pl.col("first") - pl.col("last").shift().over("conversation"),
    )
    return traces.filter(pl.col("first") > 1, pl.col("gap").is_between(0, _RESUMES_WITHIN)).select("trace", "earlier")


def resumed(spans: pl.DataFrame) -> pl.DataFrame:
    """An interrupted activity and its resumption are one, wait included."""
    if not spans.select(_PAUSED.any()).item():
        return spans
    spans = spans.with_columns(wait=pl.lit(None, pl.Int64))
    head = _resumed_rows(spans)
    # The agent around it was interrupted too, unless the wait took place inside that agent's span.
    agent = nearest(spans["parent"], spans["role"] == "agent")
    resumed_inside = marked(head.filter(agent == agent.gather(head)), len(spans))
    waiting = spans.select(_PAUSED & (pl.col("role") != "agent")).to_series() & ~resumed_inside
    paused = marked(agent.filter(waiting), len(spans))
    spans = spans.with_columns(changed_where(paused, status=INTERRUPTED))
    by_time = {name: change for name, change in lengthened().items() if name != "lasts_on"}
    return fold(spans, _resumed_rows(spans), **by_time)


def _resumed_rows(spans: pl.DataFrame) -> pl.Series:
    visit = ("run", *_VISIT)
    ordered = spans.with_row_index("row").sort("t0", maintain_order=True)
    ordered = ordered.with_columns(resumes=_PAUSED.shift().over(visit).fill_null(False) & pl.col("run").is_not_null())
    head = pl.when("resumes").then(pl.when(~pl.col("resumes")).then("row").forward_fill().over(visit))
    return ordered.select("row", head=head).sort("row")["head"]
