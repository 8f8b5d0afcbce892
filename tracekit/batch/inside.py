"""What lies inside a step: the tools that it calls, and the steps of its own machine."""

import polars as pl

from tracekit.checks.registry import RUN_CHECKS
from tracekit.frames import places_of, positions
from tracekit.rules.machine import Machine
from tracekit.steps.activities import RUN, only
from tracekit.steps.levels import state_names
from tracekit.steps.select import Steps
from tracekit.steps.tree import holding, marked, nearest, nearest_or_self


def own_step(selected: Steps, steps: pl.DataFrame) -> pl.Series:
    """For each activity that is one of the steps, or was merged into one, that step's place among them."""
    size, merged = len(selected.activities), selected.merged
    head = positions(size).scatter(merged["row"], merged["head"])
    return places_of(steps["row"], size).gather(head)


def calls_inside(selected: Steps, steps: pl.DataFrame, machine: Machine) -> pl.DataFrame:
    """A step for each tool call inside it, with the call's `tool` and place."""
    activities, own = selected.activities, own_step(selected, steps)
    holder = own.gather(nearest(activities["parent"], own.is_not_null()))
    calls = activities.select("role", "file", "line", holder=holder, tool=state_names(activities["label"], machine))
    calls = calls.filter(pl.col("role") == "tool").drop_nulls(["holder", "tool"])
    return steps[calls["holder"]].with_columns(calls.select("file", "line", "tool"))


def with_nesting(selected: Steps, steps: pl.DataFrame) -> pl.DataFrame:
    """With `holds`, if other steps lie inside a step, and `nested`, if it lies inside another."""
    parent, row = selected.activities["parent"], steps["row"]
    is_step = marked(selected.steps["row"], len(parent))
    return steps.with_columns(holds=holding(parent, is_step)[row], nested=nearest(parent, is_step)[row].is_not_null())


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
    is_outcome = pl.col("check").is_in([name for name, check in RUN_CHECKS.items() if check.is_outcome])
    return findings.filter(~(is_outcome & outer["failed"]))
