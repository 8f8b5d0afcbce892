"""A call counts once, however many spans record it: two instrumentors', or those of both sides of a protocol."""

import polars as pl

from tracekit.frames import changed_where, has_any, left_join
from tracekit.steps.activities import ERROR, ROLE, fold
from tracekit.steps.tree import marked, nearest, nearest_or_self, without_cycles

_ROLE = pl.col("role")
_LATEST_STATUS = pl.when(pl.first("status") == "ok").then(pl.last("status")).otherwise(pl.first("status"))
# What an adapter puts between a server's name and its tool's. One underscore is also how tools are named.
_PREFIX_ENDS = r"(^|__|[./:])$"


def without_duplicate_calls(spans: pl.DataFrame) -> pl.DataFrame:
    return _with_aliases(_without_wrappers(_with_copies_nested(_without_later_parts(spans))))


def _without_later_parts(spans: pl.DataFrame) -> pl.DataFrame:
    if not spans["later_part"].any():
        return spans
    call = ("trace", "parent", "role", "label")
    begins = ~pl.col("later_part") | pl.struct(call).is_first_distinct()
    parts = spans.select(*call, begins=begins).with_row_index("row")
    head = pl.when(~pl.col("begins")).then(pl.when("begins").then("row").forward_fill().over(call))
    return fold(spans, parts.select(head).to_series(), status=_LATEST_STATUS)


def _with_copies_nested(spans: pl.DataFrame) -> pl.DataFrame:
    """Of two spans side by side for one call, the later is moved inside the earlier, as if it had been recorded so.

    They overlap and agree on the tool or the tokens. Equal calls may run at once, so they must also share an id, or
    follow different conventions.
    """
    if not (has_any(spans, "call_id") or has_any(spans, "response_id")) and spans["convention"].n_unique() < 2:
        return spans
    is_tool = _ROLE == "tool"
    own_id = pl.when(is_tool).then("call_id").otherwise("response_id")
    calls = spans.with_row_index("row").filter(is_tool | ((_ROLE == "model") & (pl.col("tokens") > 0)))
    counts = pl.struct("input_tokens", "output_tokens").hash()
    what = pl.when(is_tool).then(pl.col("label").to_physical().hash()).otherwise(counts)
    calls = calls.select("row", "trace", "role", "parent", "t0", "t1", "convention", id=own_id, what=what)
    is_mixed = calls.select("role", "convention").n_unique() > calls["role"].n_unique()
    if not is_mixed and calls.drop_nulls("id").select("trace", "id").is_unique().all():
        return spans
    # Spans that are nested already are one record. Its outermost is compared, and its innermost takes the copy in.
    rows = spans.select("parent").with_row_index("row")
    recorded = left_join(rows, calls.select("row", "what"), "row")["what"]
    is_inner = (recorded == recorded.gather(nearest(spans["parent"], recorded.is_not_null()))).fill_null(False)
    outermost = nearest_or_self(spans["parent"], recorded.is_not_null() & ~is_inner)
    calls = calls.with_columns(first=outermost.gather(calls["row"]))
    innermost = calls.group_by("first").agg(inside=pl.col("row").max())
    calls = calls.filter(pl.col("row") == pl.col("first")).drop("first")
    # A model may number its calls within each message, so a tool's id holds only among siblings that nest in time.
    with_id = calls.drop_nulls("id").with_columns(parent=pl.when(is_tool).then("parent"))
    same_id = pl.struct("trace", "parent", "what", "id").hash()
    copies = [_copies(with_id.with_columns(key=same_id, recorder="row", must_nest=is_tool))]
    if is_mixed:
        copies.append(
            _copies(calls.with_columns(key=pl.struct("trace", "what").hash(), recorder="convention", must_nest=False))
        )
    pairs = pl.concat(copies).unique("row", keep="first")
    if pairs.is_empty():
        return spans
    inside = left_join(rows, pairs.join(innermost, on="first"), "row")["inside"]
    return spans.with_columns(parent=without_cycles(inside.fill_null(spans["parent"])))


def _copies(calls: pl.DataFrame) -> pl.DataFrame:
    """Among calls with one `key` that overlap, the nth of each `recorder` is a copy of the `first` such one."""
    calls = calls.filter(pl.col("key").is_duplicated()).sort("key", "t0", "row")
    overlaps = pl.col("t0") < pl.col("t1").cum_max().shift().over("key")
    calls = calls.with_columns(group=(~overlaps.fill_null(False)).cum_sum())
    calls = calls.with_columns(nth=pl.col("row").cum_count().over("group", "recorder"))
    first = pl.col("row", "id", "t1").first().over("group", "nth").name.prefix("first_")
    agree = (pl.col("id") == pl.col("first_id")).fill_null(True) & (pl.col("t0") < pl.col("first_t1"))
    agree &= ~pl.col("must_nest") | (pl.col("t1") <= pl.col("first_t1"))
    return (
        calls.with_columns(first).filter(agree, pl.col("row") != pl.col("first_row")).select("row", first="first_row")
    )


def _without_wrappers(spans: pl.DataFrame) -> pl.DataFrame:
    outer = nearest(spans["parent"], spans["role"].is_not_null())
    same = pl.all_horizontal(pl.col(name) == pl.col(name).gather(outer) for name in ("role", "label"))
    may_wrap = _ROLE.is_in(["tool", "agent"]) | ((_ROLE == "node") & pl.col("round").is_null())
    inner = spans.select(same & may_wrap).to_series().fill_null(False)
    if not inner.any():
        return spans
    head = nearest(spans["parent"], spans["role"].is_not_null() & ~inner)
    return fold(spans, head.set(~inner, None), status=_LATEST_STATUS)


def _with_aliases(spans: pl.DataFrame) -> pl.DataFrame:
    """The same call under a second name, such as `refund` in `shop__refund`, is a step only for rules that use it."""
    is_tool = spans["role"] == "tool"
    outer = nearest(spans["parent"], spans["role"].is_not_null())
    nested = (is_tool & is_tool.gather(outer)).fill_null(False)
    if not nested.any():
        return spans
    name = pl.col("label").cast(pl.String).str.to_lowercase()
    around = name.gather(outer)
    prefix_ends = around.str.strip_suffix(name).str.contains
    is_prefixed = around.str.ends_with(name) & (prefix_ends(_PREFIX_ENDS) | (pl.col("remote") & prefix_ends("[_-]$")))
    same_id = pl.col("call_id") == pl.col("call_id").gather(outer)
    # Several calls inside one are its work, even if they have taken on its id.
    is_only = pl.lit(nested).sum().over(pl.lit(outer)) == 1
    is_alias = nested & spans.select(is_only & (is_prefixed | same_id)).to_series().fill_null(False)
    failed = marked(outer.filter(is_alias & (spans["status"] == "error")), len(spans))
    return spans.with_columns(
        *changed_where(is_alias, role=pl.lit("plumbing", ROLE)), *changed_where(failed, status=ERROR)
    )
