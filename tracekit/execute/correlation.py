"""Bringing the traces of one run into one bucket."""

import polars as pl

from tracekit.execute.buckets import Chunk, Partition, run_hashes, write_chunk
from tracekit.frames import positions
from tracekit.rules.keys import Trace
from tracekit.steps.spans.correlation import correlation_keys


def _keys_of_traces(partition: Partition, trace: Trace, files: pl.Series) -> pl.DataFrame:
    if (spans := partition.rows().get("spans")) is None:
        return pl.DataFrame(schema={"hash": pl.UInt64, "key": pl.UInt64, "binds": pl.Boolean})
    spans = spans.with_columns(hash=run_hashes(spans, "spans", files))
    return pl.concat(
        spans.select("hash", key=value, binds=pl.col("hash").is_in(pl.col("hash").filter(binds).implode()))
        .drop_nulls()
        .unique()
        .with_columns(pl.col("key").hash())
        for value, binds in correlation_keys(trace, "hash").values()
    )


def binding_keys(partition: Partition, trace: Trace, files: pl.Series) -> pl.Series:
    """The correlation keys that join the traces that share them into one run."""
    return _keys_of_traces(partition, trace, files).filter("binds")["key"].unique()


def traces_with_keys(partition: Partition, keys: pl.Series, trace: Trace, files: pl.Series) -> pl.DataFrame:
    return (
        _keys_of_traces(partition, trace, files)
        .filter(pl.col("key").is_in(keys.implode()))
        .select("hash", "key")
        .unique()
    )


def connected_components(edges: pl.DataFrame) -> pl.DataFrame:
    """For each trace's `hash`, the `new` one: the smallest that it is connected to through shared keys."""
    nodes = pl.concat([edges["hash"], edges["key"]]).unique().sort()
    one, other = (nodes.search_sorted(edges[end]).cast(pl.UInt32) for end in ("hash", "key"))
    component = positions(len(nodes))
    while True:
        roots = pl.DataFrame({"one": component.gather(one), "other": component.gather(other)})
        roots = roots.filter(pl.col("one") != pl.col("other"))
        if roots.is_empty():
            return pl.DataFrame({"hash": nodes, "new": nodes.gather(component)}).filter(pl.col("hash") != pl.col("new"))
        merges = roots.group_by(high=pl.max_horizontal(pl.all())).agg(low=pl.min_horizontal("one", "other").min())
        component = component.clone().scatter(merges["high"], merges["low"])
        while not (shortened := component.gather(component)).equals(component):
            component = shortened


def repartition(partition: Partition, components: pl.DataFrame, name: str, files: pl.Series) -> list[Chunk]:
    """Events move too, since those that a trace carries are checked with it."""
    return [
        write_chunk(
            partition.store,
            f"{name}-{partition.first}-{kind}",
            kind,
            rows,
            run_hashes(rows, kind, files).replace(components["hash"], components["new"]),
        )
        for kind, rows in partition.rows().items()
    ]
