"""Bringing the traces of one run into one bucket."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from tracekit.execute.buckets import Chunk, Partition, run_hashes, write_chunk
from tracekit.frames import positions
from tracekit.rules.keys import Trace
from tracekit.steps.spans.calls import shared_keys
from tracekit.steps.spans.correlation import correlation_keys


def correlated_chunks(
    parts: Sequence[Partition], trace: Trace, files: pl.Series, name: str, run: Callable[..., list[Any]]
) -> list[Chunk]:
    """The rows in new chunks, or none if no trace need move. `run` does a stage's work on each partition."""

    def binding_keys(part: Partition) -> pl.Series:
        return _keys_of_traces(part, trace, files).filter("binds")["key"].unique()

    def traces_with_keys(part: Partition) -> pl.DataFrame:
        return _keys_of_traces(part, trace, files).filter(pl.col("key").is_in(keys.implode())).drop("binds").unique()

    def moved(part: Partition) -> list[Chunk]:
        """Events move too, since those that a trace carries are checked with it."""
        chunks = []
        for kind, rows in part.rows().items():
            hashes = run_hashes(rows, kind, files).replace(components["hash"], components["new"])
            chunks.append(write_chunk(part.store, f"correlated-{name}-{part.first}-{kind}", kind, rows, hashes))
        return chunks

    keys: pl.Series = pl.concat(run("finding correlation keys", binding_keys, parts)).unique()
    if keys.is_empty():
        return []
    components = _connected_components(pl.concat(run("matching correlation keys", traces_with_keys, parts)))
    return [chunk for chunks in run("joining traces", moved, parts) for chunk in chunks]


def _keys_of_traces(partition: Partition, trace: Trace, files: pl.Series) -> pl.DataFrame:
    if (spans := partition.rows().get("spans")) is None:
        return pl.DataFrame(schema={"hash": pl.UInt64, "key": pl.UInt64, "binds": pl.Boolean})
    spans = spans.with_columns(hash=run_hashes(spans, "spans", files))
    by_calls = spans.select("hash", key=shared_keys(spans), binds=True).explode("key").drop_nulls().unique()
    by_keys = pl.concat(
        spans.select("hash", key=value, binds=pl.col("hash").is_in(pl.col("hash").filter(binds).implode()))
        .drop_nulls()
        .unique()
        .with_columns(pl.col("key").hash())
        for value, binds in correlation_keys(trace, "hash").values()
    )
    return pl.concat([by_keys, by_calls])


def _connected_components(edges: pl.DataFrame) -> pl.DataFrame:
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
