"""A forked or resumed session repeats its parent's history. Its rules see that history, and only one run counts it."""

import polars as pl
from msgspec.structs import replace

from tracekit.batch.checked import Checked
from tracekit.frames import has_any, left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.steps.activities import TOKEN_KINDS, USAGE
from tracekit.steps.select import Steps

_RUN = pl.col("run").cast(pl.String)


def with_copies(activities: pl.DataFrame) -> pl.DataFrame:
    """`copied` becomes true for just those calls that another run counts, and they use no tokens."""
    if not has_any(activities, "history"):
        return activities
    if (histories := activities["history"].drop_nulls()).n_unique() == len(histories):
        return activities.with_columns(copied=False)
    calls = activities.select("run", "history", "copied", "t1", ends=pl.col("t1").max().over("run"))
    calls = calls.with_row_index("row").drop_nulls(["run", "history"]).filter(pl.col("history").is_duplicated())
    calls = calls.sort(pl.col("copied").fill_null(False), "ends", _RUN)
    # Where the log does not say that it is a fork, only the same instant shows a copy.
    same_time = _RUN.first().over("history", "t1") != _RUN
    is_copy = (_RUN.first().over("history") != _RUN) & pl.col("copied").fill_null(same_time)
    copied = pl.int_range(pl.len(), dtype=pl.UInt32).is_in(calls.filter(is_copy)["row"].implode())
    amounts = [name for name in dict.fromkeys([*USAGE, *TOKEN_KINDS]) if has_any(activities, name)]
    return activities.with_columns(pl.col(amounts) * ~copied, copied=copied)


def without_copies(checked: Checked, selected: Steps, diagnostics: ReadDiagnostics) -> Checked:
    """A copied step stays only if it has a finding that the original lacks. Steps are numbered again."""
    if not selected.steps["copied"].any():
        return checked
    steps = selected.steps.select(_RUN, "step", "history", pl.col("copied").fill_null(False))
    findings = left_join(checked.findings, steps, "run", "step").with_row_index("order")
    same = ("history", "state", "check", "rule", "rule_name")
    repeated = pl.col("copied") & (pl.col("run") != pl.col("run").first().over(same))
    findings = findings.sort("copied", "run", "order").filter(~repeated.fill_null(False)).sort("order")
    at_fault = findings.select("run", "step", at_fault=True).unique()
    kept = ~pl.col("copied") | pl.col("at_fault").is_not_null()
    numbers = left_join(steps, at_fault, "run", "step").select(
        "step", owner="run", number=pl.when(kept).then(kept.cum_sum().over("run"))
    )
    diagnostics.skip(numbers["number"].null_count(), "step", "copied from another session")

    def renumbered(frame: pl.DataFrame, column: str = "step") -> pl.DataFrame:
        joined = left_join(frame.with_columns(owner=_RUN), numbers.rename({"step": column}), "owner", column)
        return joined.with_columns(pl.col("number").alias(column)).select(frame.columns)

    own = renumbered(checked.steps, "within") if "within" in checked.steps.columns else checked.steps
    return replace(
        checked,
        steps=renumbered(own).drop_nulls("step"),
        other_moves=renumbered(checked.other_moves).drop_nulls("step"),
        runs=renumbered(checked.runs, "last_step"),
        findings=renumbered(findings.select(checked.findings.columns)),
    )
