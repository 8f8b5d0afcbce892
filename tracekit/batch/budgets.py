"""Findings about how often, how long and how much."""

import polars as pl

from tracekit.batch.subjects import Subjects, fitting
from tracekit.batch.verdicts import Judge
from tracekit.checks import budgets
from tracekit.checks.data import not_recorded
from tracekit.steps.activities import ends_run, per_name

_NTH = pl.int_range(1, pl.len() + 1)


def judge_budgets(judge: Judge, subjects: Subjects, runs: pl.DataFrame, input_end: int | None) -> None:
    _retries(judge, subjects)
    _visits(judge, subjects)
    _timeouts(judge, subjects)
    if judge.rules.having("max_silence"):
        _silences(judge, runs, input_end)
    for limit in judge.rules.keys.limits.places:
        _limit(judge, subjects.steps, runs, limit)


def _first_beyond(judge: Judge, steps: pl.DataFrame, column: str, key: str) -> list[tuple[pl.DataFrame, int, object]]:
    """For each limit that is passed, the steps that pass it. Of several limits on a state, the lowest holds."""
    rules = judge.rules
    limits = {state: limit for state in steps[column].unique() if (limit := rules.profile(state).strictest(key))}
    allowed = per_name(steps[column], lambda state: limits[state][0] if state in limits else None, pl.Int64)
    steps = steps.with_columns(allowed=allowed).drop_nulls("allowed")
    beyond = steps.filter(_NTH.over("run", column) == pl.col("allowed") + 1)
    return [(rows, *limits[str(state)]) for (state,), rows in beyond.group_by(column, maintain_order=True)]


def _retries(judge: Judge, subjects: Subjects) -> None:
    if not (entries := judge.rules.having("max_retries")):
        return
    for steps, limit, place in _first_beyond(judge, subjects.steps.drop_nulls("retried"), "retried", "max_retries"):
        judge.apply(budgets.retry_limit.given(limit=limit, place=place), steps, retried="retried")
    for name, entry in entries:
        if entry.members:
            steps = subjects.of(name).drop_nulls("retried")
            steps = steps.filter(fitting(steps["retried"], judge.rules, [name])).filter(
                _NTH.over("visit") - 1 == entry.max_retries
            )
            judge.apply(
                budgets.retry_limit.given(retried=name, limit=entry.max_retries, place=entry.places["max_retries"]),
                steps,
            )


def _visits(judge: Judge, subjects: Subjects) -> None:
    if not (entries := judge.rules.having("max_visits")):
        return
    fresh = pl.col("retried").is_null()
    for steps, limit, place in _first_beyond(judge, subjects.steps.filter(fresh), "state", "max_visits"):
        judge.apply(budgets.visit_limit.given(limit=limit, place=place), steps, what="state")
    for name, entry in entries:
        if entry.members:
            steps = subjects.of(name).filter("enters", fresh).filter(_NTH.over("run") - 1 == entry.max_visits)
            judge.apply(
                budgets.visit_limit.given(what=name, limit=entry.max_visits, place=entry.places["max_visits"]), steps
            )


def _timeouts(judge: Judge, subjects: Subjects) -> None:
    for name, entry in judge.rules.having("timeout"):
        steps, place, lasted = subjects.of(name), entry.places["timeout"], pl.col("duration")
        # A last step that has a start has not ended yet, as far as anyone knows.
        judge.lacking(steps.filter(lasted.is_null(), pl.col("start").is_null()), "timeout", place, ["time"])
        if entry.members:
            lasted = pl.coalesce(pl.col("end") - pl.col("start").min().over("visit"), lasted.cum_sum().over("visit"))
        slow = steps.with_columns(lasted=lasted).filter(pl.col("lasted") > entry.timeout)
        state = pl.lit(str(name)) if entry.members else "state"
        judge.apply(budgets.timeout.given(limit=entry.timeout, place=place), slow, state=state, lasted="lasted")


def _silences(judge: Judge, runs: pl.DataFrame, input_end: int | None) -> None:
    open_runs = runs.filter(pl.col("outcome") == "unfinished", pl.col("state").is_not_null())
    for name, entry in judge.rules.having("max_silence"):
        untimed = open_runs.filter(fitting(open_runs["state"], judge.rules, [name]), pl.col("end").is_null())
        judge.lacking(untimed, "max_silence", entry.places["max_silence"], ["time"])
    if input_end is not None:
        judge.apply(budgets.stalled, open_runs.drop_nulls("end"), state="state", silence=input_end - pl.col("end"))


def _limit(judge: Judge, steps: pl.DataFrame, runs: pl.DataFrame, limit: str) -> None:
    most, place = getattr(judge.rules.keys.limits, limit), judge.rules.keys.limits.places[limit]
    retried = pl.col("retried")
    counts = {
        "steps": _NTH.over("run"),
        "retries": pl.when(retried.is_not_null()).then(retried.cum_count().over("run")),
    }
    if limit in counts:
        judge.apply(
            budgets.over_budget.given(limit=limit), steps.filter(counts[limit] == most + 1), used=pl.lit(most + 1)
        )
        return
    if limit == "duration":
        own = steps.group_by("run").agg(own=pl.when(pl.col("duration").count() > 0).then(pl.col("duration").sum()))
        runs = runs.join(own, on="run", how="left").with_columns(
            whole=pl.coalesce(pl.col("end") - pl.col("start"), "own")
        )
        used = pl.coalesce(pl.coalesce("end", "start") - pl.col("run_start"), pl.col("duration").cum_sum().over("run"))
    else:
        runs, used = runs.with_columns(whole=limit), pl.col(limit).cum_sum().over("run")
    over = pl.col("whole").round(9) > most
    blind = pl.col("whole").is_null() | (pl.col("unpriced") & ~over if limit == "cost" else False)
    lacking = {"duration": "time", "cost": "cost, or known model to price its tokens by"}.get(limit, limit)
    judge.apply(
        not_recorded.given(subject="the run", key=f"limits.{limit}", lacking=[lacking], place=place), runs.filter(blind)
    )
    runs = runs.filter(over)
    steps = steps.join(runs.select("run", "whole", run_start="start"), on="run", maintain_order="left").with_columns(
        used=used
    )
    # What a run uses after its last step, such as the final answer, is laid at that step's door.
    passes = (pl.col("used").round(9) > most).fill_null(False)
    passing = steps.filter(passes | ends_run).unique("run", keep="first", maintain_order=True)
    judge.apply(budgets.over_budget.given(limit=limit), passing, used=pl.when(passes).then("used").otherwise("whole"))
    judge.apply(budgets.over_budget.given(limit=limit), runs.filter(pl.col("step").is_null()), used="whole")
