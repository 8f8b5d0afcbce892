"""Findings about what came before a step, and after."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tracekit.batch.groups import left_early
from tracekit.batch.subjects import SUCCEEDED, Subjects, fitting, values
from tracekit.batch.verdicts import Judge
from tracekit.checks import history
from tracekit.checks.history import Unmet
from tracekit.checks.registry import Breach
from tracekit.rules.keys import Prerequisite, Related
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind
from tracekit.steps.activities import after, before
from tracekit.steps.data import value_at


def judge_history(judge: Judge, subjects: Subjects, runs: pl.DataFrame) -> None:
    _prerequisites(judge, subjects)
    _follow_ups(judge, subjects, runs)
    _bars(judge, subjects)
    _duplicates(judge, subjects)
    _overlaps(judge, subjects)


def _keyed(steps: pl.DataFrame, same: Sequence[str]) -> tuple[pl.DataFrame, list[str]]:
    """With a column for each field in `same`, and the names of those on which two steps must agree."""
    keys = {f"same {index}": value_at(path) for index, path in enumerate(same)}
    return steps.with_columns(**keys, values=values(same)), ["run", *keys]


def _successes(subjects: Subjects, names: Sequence[str], same: Sequence[str] = ()) -> tuple[pl.DataFrame, list[str]]:
    steps, keys = _keyed(subjects.among(names).filter(SUCCEEDED), same)
    return steps.drop_nulls(keys), keys


def latest_before(steps: pl.DataFrame, earlier: pl.DataFrame, keys: list[str], **facts: pl.Expr) -> pl.DataFrame:
    """Each step with facts about the last of the `earlier` ones to end before it began."""
    known = earlier.sort("ended").select(*keys, at="ended", **facts)
    return steps.join_asof(known, left_on="began", right_on="at", by=keys, check_sortedness=False).drop("at")


def _judgeable(judge: Judge, subjects: Subjects, steps: pl.DataFrame, related: Related, key: str) -> pl.DataFrame:
    """A step that lacks a field of `same` cannot be judged, unless there is no step at all to compare it with."""
    if not related.same:
        return steps
    unknown = pl.col("values").list.eval(pl.element().is_null()).list.any()
    others = subjects.among(related.state).filter(SUCCEEDED)
    clock = pl.col("began").max() if key == "followed_by" else pl.col("ended").min()
    steps = steps.join(others.group_by("run").agg(other=clock), on="run", how="left", maintain_order="left")
    exists = pl.col("other") > pl.col("ended") if key == "followed_by" else pl.col("other") < pl.col("began")
    blind = unknown & exists.fill_null(False)
    judge.lacking(steps.filter(blind), key, related.place, related.same)
    return steps.filter(~blind)


def _prerequisites(judge: Judge, subjects: Subjects) -> None:
    rules, needs, found = judge.rules, list[Prerequisite](), []
    # A step whose move is at fault has its finding already.
    faults = {
        "illegal-start": (pl.col("transition_kind") == TransitionKind.ILLEGAL.value) & pl.col("from").is_null(),
        "illegal-transition": (pl.col("transition_kind") == TransitionKind.ILLEGAL.value)
        & pl.col("from").is_not_null(),
        "ignored-failure": pl.col("transition_kind") == TransitionKind.PAST_FAILURE.value,
    }
    blamed = pl.any_horizontal(False, *(fault for name, fault in faults.items() if history.stands_in(rules, name)))

    def add(steps: pl.DataFrame, need: Prerequisite, values: pl.Expr, stale: pl.Expr) -> None:
        found.append(steps.select("position", unmet=pl.struct(need=pl.lit(len(needs)), values=values, stale=stale)))
        needs.append(need)

    for name, entry in rules.having("requires"):
        for need in entry.requires:
            steps = _keyed(subjects.of(name).filter("enters", ~blamed), need.same)[0]
            steps = _judgeable(judge, subjects, steps, need, "requires")
            earlier, keys = _successes(subjects, need.state, need.same)
            steps = latest_before(steps, earlier, keys, newest=pl.col("began").cum_max().over(keys))
            met = pl.col("newest").is_not_null()
            if need.since:
                steps = latest_before(steps, _successes(subjects, need.since)[0], ["run"], reset=pl.col("ended"))
                met &= pl.col("newest") > pl.col("reset").fill_null(-1)
            add(steps.filter(~met), need, values=pl.col("values"), stale=pl.col("newest").is_not_null())
    for group in rules.joins:
        steps = left_early(subjects, rules, group).filter(~blamed)
        for each in history.owed_by(rules, group, rules.owed(group)):
            add(
                steps.filter(pl.col("owed").list.contains(str(each.need.state[0]))),
                each.need,
                values=values(()),
                stale=pl.lit(False),
            )

    def verdict(rules: Machine, state: str, unmet: list[dict[str, Any]]) -> Breach | None:
        return history.missing_prerequisite(
            rules, state, [Unmet(needs[each["need"]], each["values"], each["stale"]) for each in unmet]
        )

    if found:
        steps = subjects.steps.join(
            pl.concat(found).group_by("position").agg("unmet"), on="position", maintain_order="left"
        )
        judge.apply(history.missing_prerequisite.by_way_of(verdict), steps, state="state", unmet="unmet")


def _follow_ups(judge: Judge, subjects: Subjects, runs: pl.DataFrame) -> None:
    for name, entry in judge.rules.having("followed_by"):
        over = subjects.of(name).filter(pl.col("visit").is_last_distinct())
        over = over.join(runs.filter(pl.col("outcome") == "paused"), on="run", how="anti", maintain_order="left")
        for need in entry.followed_by:
            steps = _judgeable(judge, subjects, _keyed(over, need.same)[0], need, "followed_by")
            later, keys = _successes(subjects, need.state, need.same)
            steps = steps.join(
                later.group_by(keys).agg(newest=pl.col("began").max()), on=keys, how="left", maintain_order="left"
            )
            owing = steps.filter(pl.col("newest").fill_null(-1) < pl.col("ended"))
            judge.apply(history.missing_follow_up.given(need=need), owing, state="state", values="values")


def _bars(judge: Judge, subjects: Subjects) -> None:
    for name, entry in judge.rules.having("never_after"):
        for bar in entry.never_after:
            steps = _judgeable(
                judge, subjects, _keyed(subjects.of(name).filter("enters"), bar.same)[0], bar, "never_after"
            )
            earlier, keys = _successes(subjects, bar.state, bar.same)
            steps = steps.join(earlier.group_by(keys).agg(oldest=pl.col("ended").min()), on=keys, maintain_order="left")
            late = steps.filter(pl.col("oldest") < pl.col("began"))
            judge.apply(history.forbidden_after.given(bar=bar), late, state="state", values="values")


def _duplicates(judge: Judge, subjects: Subjects) -> None:
    for name, entry in judge.rules.having("once_per"):
        steps, keys = _keyed(subjects.of(name).filter(SUCCEEDED), entry.once_per)
        known = pl.all_horizontal(pl.col(keys).is_not_null())
        judge.lacking(steps.filter(~known.any().over("visit")), "once_per", entry.places["once_per"], entry.once_per)
        steps = steps.filter(known, pl.struct("visit", *keys).is_first_distinct())
        again = steps.filter(~pl.struct(*keys, *([] if entry.members else ["state"])).is_first_distinct())
        judge.apply(history.duplicate_effect.given(entry=entry), again, state="state", values="values")


def _overlaps(judge: Judge, subjects: Subjects) -> None:
    for name, entry in judge.rules.having("exclusive"):
        if not entry.exclusive:
            continue
        steps = subjects.steps.with_columns(subject=fitting(subjects.steps["state"], judge.rules, [name]))
        # A step does not overlap what lies inside it, so the innermost steps are compared, and the outermost.
        found = [
            _with_others(steps.filter(~pl.col(nesting)), apart=bool(entry.members)) for nesting in ("holds", "nested")
        ]
        overlapping = pl.concat(found).unique("position", keep="first").sort("position")
        visits = overlapping.join(subjects.of(name).select("position", "visit"), on="position", maintain_order="left")
        judge.apply(history.overlap.given(place=entry.places["exclusive"]), visits, state="state", other="other")


def _with_others(steps: pl.DataFrame, apart: bool) -> pl.DataFrame:
    """The subjects that overlap another step, with its state. If `apart`, subjects may overlap each other."""
    ended = pl.when(~pl.col("subject") if apart else True).then("ended")
    began = pl.when(~pl.col("subject") if apart else True).then("began")
    # The clocks only rise from run to run, so nothing of another run can seem to overlap.
    reach = ended.cum_max().forward_fill()
    longest = pl.when(ended == reach).then("state").forward_fill()
    following = pl.when(began.is_not_null()).then("state").backward_fill()
    other = (
        pl.when(before(reach) > pl.col("began"))
        .then(before(longest))
        .when(after(began.backward_fill()) < pl.col("ended"))
        .then(after(following))
    )
    return steps.with_columns(other=other).filter("subject", pl.col("other").is_not_null())
