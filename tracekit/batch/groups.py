"""Visits to a group: how a run left one, and what it still owed."""

from functools import partial

import polars as pl

from tracekit.batch.records import SURELY_SUCCEEDED, Records, fitting
from tracekit.frames import per_distinct
from tracekit.rules.transitions import TransitionKind, transition_kind
from tracekit.steps.activities import per_name


def _with_owed(records: Records, group: str, by: pl.Expr) -> pl.DataFrame:
    """`owed` lists the members that had not succeeded in the visit by some time."""
    rows, machine = records.group_rows(group), records.machine

    def if_owed(name: str) -> pl.Expr:
        done = pl.when(pl.col(f"is {name}") & pl.col("member") & SURELY_SUCCEEDED).then("ended").min().over("visit")
        return pl.when(~(done < by).fill_null(False)).then(pl.lit(str(name)))

    rows = rows.with_columns(
        fitting(rows["state"], machine, [name]).alias(f"is {name}") for name in machine.owed(group)
    )
    rows = rows.with_columns(owed=pl.concat_list(map(if_owed, machine.owed(group))).list.drop_nulls())
    return rows.filter(pl.col("owed").list.len() > 0)


def left_owing(records: Records) -> pl.DataFrame:
    """By `position`, the `all_of` groups that a step left too early, each with a member that had not succeeded."""
    found, machine = [], records.machine
    for group in machine.joins:
        rows = _with_owed(records, group, pl.col("began")).filter(~pl.col("member"))
        rows = rows.filter(~per_name(rows["state"], partial(machine.may_leave_early, group), pl.Boolean))
        owed = rows.unique("visit", keep="first", maintain_order=True).select("position", "owed").explode("owed")
        found.append(owed.select("position", left_owing=pl.concat_list(pl.lit(str(group)), "owed")))
    return pl.concat(found).group_by("position").agg("left_owing")


def owed_at_the_end(records: Records) -> pl.DataFrame:
    """By `position`, what the steps that end a run inside an incomplete `all_of` still owe."""
    debts = (_with_owed(records, group, pl.lit(2**62)).filter("member", "last") for group in records.machine.joins)
    return pl.concat(debts, how="diagonal").select("position", "owed").unique("position", keep="first")


def recover(records: Records) -> None:
    """Members come in any order, so a run may leave by the `on_error` of one that failed and was not the last."""

    def is_legal(failure: str, state: str, event: str | None) -> bool:
        return bool(transition_kind(records.machine, failure, True, state, event))

    for group in records.machine.groups:
        rows = records.group_rows(group)
        leavers = rows.filter(~pl.col("member"), pl.col("transition_kind") == TransitionKind.ILLEGAL.value)
        if leavers.is_empty():
            continue
        failures = rows.filter("member").unique(["visit", "state"], keep="last").filter("failed")
        pairs = leavers.select("position", "visit", "state", "event", "began")
        pairs = pairs.join(failures.select("visit", "ended", failure="state"), on="visit")
        pairs = pairs.filter(pl.col("ended") < pl.col("began"))
        legal = pairs.filter(per_distinct(pairs, is_legal, pl.Boolean, "failure", "state", "event"))
        links = (
            legal.sort("failure").unique("position", keep="first").select("position", pl.col("failure").alias("from"))
        )
        records.update(
            links.with_columns(from_failed=True, transition_kind=pl.lit(TransitionKind.LEGAL.value, pl.UInt8))
        )
