"""Bringing the traces of one run into one bucket."""

import polars as pl

from tracekit.execute.buckets import Chunk, Partition, homes, write_chunk
from tracekit.frames import positions
from tracekit.rules.keys import Trace
from tracekit.steps.spans.correlation import correlation_keys


def _ties(partition: Partition, trace: Trace, files: pl.Series) -> pl.DataFrame:
    if (spans := partition.rows().get("spans")) is None:
        return pl.DataFrame(schema={"home": pl.UInt64, "key": pl.UInt64, "binds": pl.Boolean})
    spans = spans.with_columns(home=homes(spans, "spans", files))
    return pl.concat(
        spans.select("home", key=value, binds=pl.col("home").is_in(pl.col("home").filter(binds).implode()))
        .drop_nulls()
        .unique()
        .with_columns(pl.col("key").hash())
        for value, binds in correlation_keys(trace, "home").values()
    )


def binding_keys(partition: Partition, trace: Trace, files: pl.Series) -> pl.Series:
    return _ties(partition, trace, files).filter("binds")["key"].unique()


def ties_by(partition: Partition, keys: pl.Series, trace: Trace, files: pl.Series) -> pl.DataFrame:
    return _ties(partition, trace, files).filter(pl.col("key").is_in(keys.implode())).select("home", "key").unique()


def new_homes(ties: pl.DataFrame) -> pl.DataFrame:
    """For each `home` that is tied, the `new` one: the least of all that it is tied to, however indirectly."""
    nodes = pl.concat([ties["home"], ties["key"]]).unique().sort()
    one, other = (nodes.search_sorted(ties[end]).cast(pl.UInt32) for end in ("home", "key"))
    least = positions(len(nodes))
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
            partition.store,
            f"{name}-{partition.first}-{kind}",
            kind,
            rows,
            homes(rows, kind, files).replace(moves["home"], moves["new"]),
        )
        for kind, rows in partition.rows().items()
    ]
