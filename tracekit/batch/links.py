"""Each step's predecessor, and what follows from it."""

from typing import NamedTuple

import polars as pl

from tracekit.batch.overlaps import walked
from tracekit.frames import has_any, per_distinct
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import transition_kind
from tracekit.steps.activities import NAME, before, ends_run, per_name, run_code
from tracekit.steps.levels import state_names
from tracekit.steps.tree import marked

_FROM = pl.col("from")


class Linked(NamedTuple):
    steps: pl.DataFrame
    """With `from` and `from_failed` (the predecessor that it is judged by), `transition_kind`, `last` and `retried`."""
    other_sources: pl.DataFrame
    """A `position` in the steps and a `from`, for each further state that a step succeeds."""


def link(steps: pl.DataFrame, rules: Machine) -> Linked:
    """Without overlap, a step's predecessor is the step before. Only runs with overlap are walked."""
    # Events that no move asks about would only multiply the distinct cases.
    event = pl.col("event") if any(move.on for move in rules.all_moves) else pl.lit(None, NAME)
    steps = (
        steps.with_row_index("position")
        .with_columns(cause=event, failed=pl.col("status") == "error")
        .with_columns(
            before(pl.col("state")).alias("from"),
            from_failed=before(pl.col("failed")).fill_null(False),
            last=ends_run,
            beside=pl.lit(None, NAME),
        )
    )
    others = pl.DataFrame(schema={"position": pl.UInt32, "from": NAME})
    overlapping = steps["run"].filter(steps.select(pl.col("t0") < before(pl.col("t1"))).to_series()).unique()
    if len(overlapping):
        parallel = steps.filter(run_code.is_in(overlapping.to_physical().implode()))
        links, others = walked(parallel, rules)
        steps = steps.update(links, on="position", include_nulls=True)
    steps = _across_gaps(steps, rules)
    kinds = per_distinct(
        steps,
        lambda *facts: transition_kind(rules, *facts),
        pl.UInt8,
        "from",
        "from_failed",
        "state",
        *(["cause"] if has_any(steps, "cause") else []),
    )
    return Linked(_with_retries(steps.with_columns(transition_kind=kinds), rules), others)


def _across_gaps(steps: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    """After lost events, a step comes from where its event says. `was` is where the run was last seen."""
    if not has_any(steps, "claimed"):
        return steps
    claimed = state_names(steps["claimed"], rules)
    known = per_name(claimed, lambda state: rules.is_policy or rules.profile(state).declared, pl.Boolean)
    broken = claimed.is_not_null() & (claimed != _FROM)
    return steps.with_columns(
        pl.when(broken & known).then(claimed).otherwise(_FROM).alias("from"),
        from_failed=pl.when(broken & known).then(False).otherwise("from_failed"),
        was=pl.when(broken).then(_FROM),
    )


def _with_retries(steps: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    """`retried` is the state that a retry counts for: the one that failed, or the failure state."""
    again = pl.col("from_failed") & (pl.col("state") == _FROM)
    leaves_failure = per_name(steps["from"], lambda state: rules.profile(state).failure, pl.Boolean).fill_null(False)
    if leaves_failure.any():
        visit = run_code.cast(pl.UInt64) * 2**32 + pl.col("state").to_physical()
        runs = steps["run"].to_physical()
        rows = runs.is_in(runs.filter(leaves_failure).implode()).arg_true()
        repeats = steps.select("run", "state")[rows].select(~visit.is_first_distinct()).to_series()
        again |= leaves_failure & marked(rows.filter(repeats), len(steps))
    return steps.with_columns(retried=pl.when(again).then(_FROM))
