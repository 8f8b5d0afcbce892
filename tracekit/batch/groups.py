"""Facts about stays in a group: what was still owed when a run left it or ended."""

import polars as pl

from tracekit.batch.subjects import SUCCEEDED, Subjects, fitting
from tracekit.checks.history import may_leave_early
from tracekit.frames import per_distinct
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind
from tracekit.steps.activities import per_name


def _with_owed(rows: pl.DataFrame, rules: Machine, group: str, by: pl.Expr) -> pl.DataFrame:
    """`owed` lists the members that had not succeeded in the stay by some time."""
    owed = rules.owed(group)
    rows = rows.with_columns(
        fitting(rows["state"], rules, [name]).alias(f"is {index}") for index, name in enumerate(owed)
    )
    done = (pl.when(pl.col(f"is {index}") & SUCCEEDED).then("ended").min().over("visit") for index in range(len(owed)))
    names = (pl.when(~(at < by).fill_null(False)).then(pl.lit(str(name))) for name, at in zip(owed, done, strict=True))
    return rows.with_columns(owed=pl.concat_list(names).list.drop_nulls()).filter(pl.col("owed").list.len() > 0)


def left_early(subjects: Subjects, rules: Machine, group: str) -> pl.DataFrame:
    """The steps that left an `all_of` before it was complete, and may not, with `owed`."""
    rows = _with_owed(subjects.stays(group), rules, group, pl.col("began")).filter(~pl.col("member"))
    rows = rows.filter(~per_name(rows["state"], lambda state: may_leave_early(rules, group, state), pl.Boolean))
    return rows.unique("visit", keep="first", maintain_order=True)


def with_debts(subjects: Subjects, rules: Machine) -> pl.DataFrame:
    """The steps, with `owed` on those that end a run inside an incomplete `all_of`."""
    debts = [pl.DataFrame(schema={"position": pl.UInt32, "owed": pl.List(pl.String)})]
    for group in rules.joins:
        rows = _with_owed(subjects.of(group), rules, group, pl.lit(2**62))
        debts.append(rows.filter("last").select("position", "owed"))
    return subjects.steps.join(
        pl.concat(debts).unique("position", keep="first"), on="position", how="left", maintain_order="left"
    )


def with_recoveries(subjects: Subjects, rules: Machine) -> pl.DataFrame:
    """Members come in any order, so a run may leave by the `on_error` of one that failed and was not the last."""
    steps = subjects.steps
    for group in rules.groups:
        rows = subjects.stays(group)
        leavers = rows.filter(~pl.col("member"), pl.col("transition_kind") == TransitionKind.ILLEGAL.value)
        if leavers.is_empty():
            continue
        failures = rows.filter("member").unique(["visit", "state"], keep="last").filter("failed")
        pairs = leavers.select("position", "visit", "state", "event", "began").join(
            failures.select("visit", "ended", failure="state"), on="visit"
        )
        pairs = pairs.filter(pl.col("ended") < pl.col("began"))
        legal = per_distinct(
            pairs,
            lambda source, *step: bool(transition_kind(rules, source, True, *step)),
            pl.Boolean,
            "failure",
            "state",
            "event",
        )
        recovered = pairs.filter(legal).sort("failure").unique("position", keep="first")
        links = recovered.select(
            "position",
            pl.col("failure").alias("from"),
            from_failed=True,
            transition_kind=pl.lit(TransitionKind.LEGAL.value, pl.UInt8),
        )
        steps = steps.update(links, on="position")
    return steps
