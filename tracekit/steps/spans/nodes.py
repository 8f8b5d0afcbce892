"""Which spans are the nodes of a graph."""

import polars as pl

from tracekit.frames import changed_where, has_any
from tracekit.steps.activities import ROLE, TOKEN_KINDS, USAGE
from tracekit.steps.spans.replays import in_trace_order
from tracekit.steps.tree import holding, marked, nearest

_ROLE = pl.col("role")
_OF_THE_CALL = ("name", "model", "asked", "said", "sent", "calls", "reply", "requests", "call_id", "refused")


def with_nodes_around_calls(spans: pl.DataFrame) -> pl.DataFrame:
    """A model call, tool or agent that is a node too gets a span around it for the node. `parent` is still an id."""
    if not has_any(spans, "also_node"):
        return spans
    is_marked = pl.col("also_node").is_not_null() & pl.col("id").is_not_null()
    # Some instrumentors mark every agent as a node, where there is no graph.
    wrapped = spans.select(is_marked & (_ROLE != "node") & (is_marked & (_ROLE != "agent")).any().over("trace"))
    if not (is_wrapped := wrapped.to_series().fill_null(False)).any():
        return spans
    nodes = spans.filter(is_wrapped).drop(*_OF_THE_CALL, *USAGE, *TOKEN_KINDS, strict=False)
    nodes = nodes.with_columns(id=~pl.col("id"), role=pl.lit("node", ROLE), label="also_node", stock=False)
    spans = spans.with_columns(changed_where(is_wrapped, parent=~pl.col("id")))
    return in_trace_order(pl.concat([nodes, spans], how="diagonal"), -pl.col("t1"))


def with_nodes(spans: pl.DataFrame) -> pl.DataFrame:
    """Every span inside a graph node names that node. The outermost of each visit is the node itself."""
    if not has_any(spans, "node"):
        return spans.with_columns(round=pl.lit(None, pl.Int64), visit="call_id")
    visit = spans.select(pl.coalesce("visit", pl.struct("node", "round").hash())).to_series()
    in_node = spans["node"].is_not_null() & ~_is_graph(spans, visit)
    outer = nearest(spans["parent"], in_node)
    is_call = _ROLE.is_in(["tool", "handoff", "plumbing", "model"]).fill_null(False)
    is_node = ~is_call & in_node & visit.ne_missing(visit.gather(outer))
    return spans.with_columns(
        *changed_where(is_node, role=pl.lit("node", ROLE), label=pl.col("node")),
        round=pl.when(is_node).then("round"),
        visit=pl.when(is_node).then(visit).when(_ROLE.is_in(["tool", "node"])).then(pl.coalesce("call_id", "visit")),
    )


def _is_graph(spans: pl.DataFrame, visit: pl.Series) -> pl.Series:
    """A graph's own span may have a node's metadata: that of its caller, or of a node inside it."""
    parent, node = spans["parent"], spans["node"]
    outer = nearest(parent, node.is_not_null())
    is_named = (spans["name"] == node).fill_null(False)
    suspect = node.is_not_null() & outer.is_null() & ~is_named
    if not suspect.any():
        return suspect
    mentions_node = pl.col("name").cast(pl.String).str.contains(pl.col("node").cast(pl.String), literal=True)
    suspect &= ~spans.select(mentions_node).to_series().fill_null(False)
    has_other_nodes = holding(parent, node.is_not_null() & outer.is_not_null() & (visit != visit.gather(outer)))
    has_that_node = marked(outer.filter(is_named & (node == node.gather(outer))), len(spans))
    return suspect & ((spans["is_root"] & has_other_nodes) | has_that_node)
