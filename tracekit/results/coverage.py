"""The states and moves of a table that no run took."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind


@dataclass(frozen=True)
class Coverage:
    rules: Machine
    states: Sequence[str]
    """Those that no run visited."""
    moves: pl.DataFrame
    """Each declared move, `"*"` aside: `from`, `to` and its `count`."""

    @property
    def untaken(self) -> list[tuple[str, str]]:
        return self.moves.filter(pl.col("count") == 0).select("from", "to").rows()

    @property
    def taken(self) -> int:
        return len(self.moves) - len(self.untaken)

    @property
    def share(self) -> float:
        return self.taken / len(self.moves) if len(self.moves) else 1.0


def coverage_of(rules: Machine, steps: pl.LazyFrame, other_moves: pl.LazyFrame) -> Coverage:
    made = pl.concat([frame.select("from", "state", "transition_kind") for frame in (steps, other_moves)])
    made_counts = made.group_by("from", "state").agg(
        legal=(pl.col("transition_kind") == TransitionKind.LEGAL.value).sum()
    )
    counts = {(str(source), str(move.to)): 0 for source, moves in rules.table.items() for move in moves}
    visited: set[str] = set()
    for source, target, legal in made_counts.collect().rows():
        visited |= (targets := rules.profile(target).names)
        for pair in ((start, end) for start in (rules.profile(source).names if source else ()) for end in targets):
            if pair in counts:
                counts[pair] += legal
    columns = {"from": pl.String, "to": pl.String, "count": pl.UInt32}
    moves = pl.DataFrame([(*pair, number) for pair, number in counts.items()], columns, orient="row")
    return Coverage(rules, [state for state in rules.states if state not in visited], moves)
