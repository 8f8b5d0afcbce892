"""What lies inside a step: the tools that it calls, and the steps of its own machine."""

import polars as pl

from tracekit.batch.subjects import Subjects
from tracekit.batch.verdicts import Judge
from tracekit.checks.data import forbidden_tool
from tracekit.frames import places_of, positions
from tracekit.steps.activities import RUN, only
from tracekit.steps.levels import state_names
from tracekit.steps.select import Steps
from tracekit.steps.tree import nearest, nearest_or_self


def own_step(selected: Steps, steps: pl.DataFrame) -> pl.Series:
    """For each activity that is one of the steps, or was merged into one, that step's place among them."""
    size, merged = len(selected.activities), selected.merged
    head = positions(size).scatter(merged["row"], merged["head"])
    return places_of(steps["row"], size).gather(head)


def judge_tools(judge: Judge, subjects: Subjects, selected: Steps) -> None:
    activities = selected.activities
    for name, entry in judge.rules.having("tools"):
        steps = subjects.among([name])
        own = own_step(selected, steps)
        holder = own.gather(nearest(activities["parent"], own.is_not_null()))
        calls = activities.select(
            "role", "file", "line", holder=holder, tool=state_names(activities["label"], judge.rules)
        )
        calls = calls.filter(pl.col("role") == "tool").drop_nulls(["holder", "tool"])
        during = steps[calls["holder"]].with_columns(calls.select("file", "line", "tool"))
        judge.apply(forbidden_tool.given(entry=entry), during, state="state", tool="tool")


def activities_inside(selected: Steps, steps: pl.DataFrame) -> pl.DataFrame:
    """What lies inside the steps, each as a run named by its place among them. The step itself stays as a mere root."""
    activities, own = selected.activities, own_step(selected, steps)
    is_step = own.is_not_null()
    holder = own.gather(nearest_or_self(activities["parent"], is_step))
    status = steps["status"].gather(own)
    inside = activities.with_columns(
        *(pl.when(~is_step).then(name).alias(name) for name in ("label", "name", "claimed")),
        run=holder.cast(pl.String).cast(RUN),
        role=pl.when(is_step).then(pl.lit("workflow", activities.schema["role"])).otherwise("role"),
        parent=pl.when(~is_step).then("parent"),
        run_status=pl.when(status != "ok").then(status),
    )
    return only(inside, holder.is_not_null())


def as_outer(findings: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """A nested machine's findings, each placed at the step that it is inside. That step answers for its own failure."""
    outer = steps[findings["run"].cast(pl.UInt32)]
    findings = findings.with_columns(
        run=outer["run"].cast(pl.String),
        step=outer["step"],
        message=pl.col("message") + " (inside " + outer["state"].cast(pl.String) + ")",
    )
    return findings.filter((pl.col("check") != "failed-run") | ~outer["failed"])
