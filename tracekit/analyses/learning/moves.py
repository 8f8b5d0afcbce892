"""How often runs made each start, move and ending."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tracekit.analyses.learning.draft import LearntGroup


class CountedMove(NamedTuple):
    source: str | None
    """None at the start of a run."""
    target: str | None
    """None at its end."""
    on_error: bool = False


@dataclass(frozen=True)
class MoveCounts:
    edges: Mapping[CountedMove, int]
    stops: Mapping[str, int]
    """Where runs ended, whether well or not."""


def count_moves(
    steps: pl.LazyFrame, links: pl.LazyFrame, groups: Mapping[str, LearntGroup], failures: Sequence[str]
) -> MoveCounts:
    """A group stands for its members. A fork or a join is one move, however many branches it has."""
    owners = {member: name for name, group in groups.items() for member in group.members}
    target, origin = pl.col("target"), pl.col("origin")
    steps = steps.with_columns(
        target=pl.col("state").cast(pl.String).replace(owners), recorded=pl.col("from").cast(pl.String).replace(owners)
    )
    pairs = links.join(steps.select("id", "target"), on="id").join(
        steps.select(source="id", origin="target", failed="failed"), on="source"
    )
    # Where events were lost, use the `from` that the step itself recorded.
    gaps = steps.drop_nulls("recorded").join(pairs, left_on=["id", "recorded"], right_on=["id", "origin"], how="anti")
    pairs = pl.concat([pairs, gaps.select("id", source="id", target="target", origin="recorded", failed=False)])
    needs_no_move = (target == origin) & (pl.col("failed") | target.is_in(list(groups)))
    on_error = pl.col("failed") & ~origin.is_in([*groups, *failures]) & ~target.is_in(failures)
    moves = pairs.filter(~needs_no_move).group_by(origin, target, on_error)
    starts = steps.join(links, on="id", how="anti")
    lasts = steps.join(links, left_on="id", right_on="source", how="anti")
    runs = pl.col("run").n_unique()
    found = pl.collect_all(
        [
            moves.agg(count=pl.min_horizontal(pl.col("id").n_unique(), pl.col("source").n_unique())),
            starts.group_by(target).agg(runs),
            lasts.filter("ok", ~target.is_in(failures)).group_by(target).agg(runs),
            lasts.group_by(target).agg(runs),
        ]
    )
    moved, started, ended, stopped = (sorted(frame.rows()) for frame in found)
    edges = {CountedMove(None, name): count for name, count in started}
    edges |= {CountedMove(source, to, failed): count for source, to, failed, count in moved}
    edges |= {CountedMove(name, None): count for name, count in ended}
    return MoveCounts(edges, dict(stopped))
