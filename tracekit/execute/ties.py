"""Bringing the traces of one run into one bucket. A tie too many does no harm: `steps` draws the real lines."""

from collections.abc import Iterator

import polars as pl

from tracekit.execute.buckets import Chunk, Partition, homes, write_chunk
from tracekit.frames import has_any
from tracekit.rules.keys import Trace
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA

_PAUSES = pl.col("status") == "interrupted"


def may_be_tied(spans: pl.DataFrame, trace: Trace) -> bool:
    if trace.run not in (None, "trace") or has_any(spans, "replayed_in"):
        return True
    resumable = has_any(spans, "round") or has_any(spans, "continues") or spans.select(_PAUSES.any()).item()
    return trace.run is None and resumable


def _kinds_of_tie(trace: Trace) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    """A hash that two traces may share, and whether it ties the other traces to this span's."""
    always = pl.lit(True)
    conversation = pl.when(pl.col("conversation").is_not_null()).then(pl.col("conversation").hash())
    yield pl.col("replayed_in"), always
    if trace.run == "conversation":
        yield conversation, always
    elif trace.run is None:
        paused, alone = _PAUSES.any().over("home"), pl.col("conversation").is_null().all().over("home")
        node = pl.format("{} {}", "node", pl.col("round").fill_null(-1))
        visit = pl.coalesce("visit", pl.when(node.is_not_null()).then(node.hash()))
        yield conversation, paused | pl.col("round").is_not_null()
        yield pl.when(alone).then(visit), paused
        yield pl.when(alone).then("call_id"), paused
        # These get a hash of their own, so that they do not tie a conversation's calls by ids that repeat.
        yield ~pl.col("continues"), always
        yield ~pl.col("call_id"), pl.lit(False)
    elif trace.run != "trace":
        value = pl.col(DATA + own_path(trace.run))
        yield pl.when(value.is_not_null()).then(value.hash()), always


def _ties(partition: Partition, trace: Trace, files: pl.Series) -> pl.DataFrame:
    if (spans := partition.rows().get("spans")) is None:
        return pl.DataFrame(schema={"home": pl.UInt64, "key": pl.UInt64, "binds": pl.Boolean})
    spans = spans.with_columns(home=homes(spans, "spans", files))
    return pl.concat(
        spans.select("home", key=key, binds=binds).drop_nulls().unique() for key, binds in _kinds_of_tie(trace)
    )


def binding_keys(partition: Partition, trace: Trace, files: pl.Series) -> pl.Series:
    return _ties(partition, trace, files).filter("binds")["key"].unique()


def ties_by(partition: Partition, keys: pl.Series, trace: Trace, files: pl.Series) -> pl.DataFrame:
    return _ties(partition, trace, files).filter(pl.col("key").is_in(keys.implode())).select("home", "key").unique()


def new_homes(ties: pl.DataFrame) -> pl.DataFrame:
    """For each `home` that is tied, the `new` one: the least of all that it is tied to, however indirectly."""
    nodes = pl.concat([ties["home"], ties["key"]]).unique().sort()
    one, other = (nodes.search_sorted(ties[end]).cast(pl.UInt32) for end in ("home", "key"))
    least = pl.int_range(len(nodes), dtype=pl.UInt32, eager=True)
    while True:
        roots = pl.DataFrame({"one": least.gather(one), "other": least.gather(other)})
        roots = roots.filter(pl.col("one") != pl.col("other"))
        if roots.is_empty():
            return pl.DataFrame({"home": nodes, "new": nodes.gather(least)}).filter(pl.col("home") != pl.col("new"))
        hooks = roots.group_by(high=pl.max_horizontal(pl.all())).agg(low=pl.min_horizontal("one", "other").min())
        least = least.clone().scatter(hooks["high"], hooks["low"])
        while not (further := least.gather(least)).equals(least):
            least = further


def rehomed(partition: Partition, moves: pl.DataFrame, name: str, files: pl.Series) -> list[Chunk]:
    """Events move too, since those that a trace carries are checked with it."""
    return [
        write_chunk(
            partition.shelf,
            f"{name}-{partition.first}-{kind}",
            kind,
            rows,
            homes(rows, kind, files).replace(moves["home"], moves["new"]),
        )
        for kind, rows in partition.rows().items()
    ]
