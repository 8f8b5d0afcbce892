"""Findings about moves."""

import polars as pl

from tracekit.batch.verdicts import Judge
from tracekit.checks import moves, records
from tracekit.rules.transitions import TransitionKind


def judge_moves(judge: Judge, steps: pl.DataFrame, cut_heads: pl.Series) -> int:
    """Returns the number of illegal starts that were let pass, in the runs whose head an export may have cut."""
    odd = steps.filter(
        pl.col("transition_kind").is_in([TransitionKind.ILLEGAL.value, TransitionKind.PAST_FAILURE.value])
    )
    starts, others = odd.filter(pl.col("from").is_null()), odd.drop_nulls("from")
    blamed = starts.join(cut_heads.to_frame("run"), on="run", how="anti", maintain_order="left")
    judge.apply(moves.illegal_start, blamed, state="state", event="cause", beside="beside")
    judge.apply(
        moves.illegal_transition,
        others,
        source="from",
        failed="from_failed",
        state="state",
        event="cause",
        beside="beside",
    )
    judge.apply(moves.ignored_failure, others, source="from", failed="from_failed", state="state", event="cause")
    if "was" in steps.columns:
        judge.apply(records.broken_chain, steps.drop_nulls("was"), was="was", claimed="claimed")
    return len(starts) - len(blamed)
