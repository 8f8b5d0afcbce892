"""How often runs took each way into, through and out of the process."""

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
    """A group stands for its members. A fork or a join is one move, however many steps it has on its wide side."""
    owners = {member: name for name, group in groups.items() for member in group.members}
    stage, was = pl.col("stage"), pl.col("was")
    steps = steps.with_columns(
        stage=pl.col("state").cast(pl.String).replace(owners), said=pl.col("from").cast(pl.String).replace(owners)
    )
    pairs = links.join(steps.select("id", "stage"), on="id").join(
        steps.select(source="id", was="stage", failed="failed"), on="source"
    )
    # After lost events, a step comes from where its own event says.
    gaps = steps.drop_nulls("said").join(pairs, left_on=["id", "said"], right_on=["id", "was"], how="anti")
    pairs = pl.concat([pairs, gaps.select("id", source="id", stage="stage", was="said", failed=False)])
    needs_no_move = (stage == was) & (pl.col("failed") | stage.is_in(list(groups)))
    on_error = pl.col("failed") & ~was.is_in([*groups, *failures]) & ~stage.is_in(failures)
    moves = pairs.filter(~needs_no_move).group_by(was, stage, on_error)
    starts = steps.join(links, on="id", how="anti")
    lasts = steps.join(links, left_on="id", right_on="source", how="anti")
    runs = pl.col("run").n_unique()
    found = pl.collect_all(
        [
            moves.agg(count=pl.min_horizontal(pl.col("id").n_unique(), pl.col("source").n_unique())),
            starts.group_by(stage).agg(runs),
            lasts.filter("ok", ~stage.is_in(failures)).group_by(stage).agg(runs),
            lasts.group_by(stage).agg(runs),
        ]
    )
    moved, started, ended, stopped = (sorted(frame.rows()) for frame in found)
    edges = {CountedMove(None, name): count for name, count in started}
    edges |= {CountedMove(source, target, failed): count for source, target, failed, count in moved}
    edges |= {CountedMove(name, None): count for name, count in ended}
    return MoveCounts(edges, dict(stopped))
