"""What a converted step must keep, beyond its columns, for the checks to come out the same."""

import polars as pl

from tracekit.batch.inside import own_step
from tracekit.batch.privacy import shown_columns, storable_columns
from tracekit.batch.records import fitting
from tracekit.checks.registry import rules_of
from tracekit.checks.rule import Moment
from tracekit.conditions.names import LATEST, LIMIT, LOST
from tracekit.frames import json_object
from tracekit.rules.machine import Machine
from tracekit.steps.activities import DATA
from tracekit.steps.converted import INNER, OUTSIDE_STEPS
from tracekit.steps.select import Steps
from tracekit.steps.tree import marked, nearest, nearest_or_self

_KEPT = ("id", "parent", "role", "label", "name", "incomplete", "claimed", "unclear", "values", "inside")
_OF_ANY_ACTIVITY = (DATA + LOST, DATA + LIMIT)


def step_details(selected: Steps, rules: Machine, files: pl.Series, content: bool) -> pl.DataFrame:
    """A row for each step, in their order. What lies inside a step is kept only if a rule looks there."""
    steps, activities = selected.steps, selected.activities
    own = own_step(selected, steps)
    is_step, parent = own.is_not_null(), activities["parent"]
    callers = [name for rule in rules_of(rules) if rule.scope.moment is Moment.CALL for name in rule.scope.states]
    looks_inside = fitting(steps["state"], rules, [*callers, *rules.inner])
    is_inner = ~is_step & nearest(parent, looks_inside.gather(own)).is_not_null()
    if not rules.inner:
        is_inner &= (activities["role"] == "tool").fill_null(False)
    # Ids count within a run, so that they do not depend on which other runs are checked beside it.
    frame = activities.with_columns(id=pl.int_range(pl.len(), dtype=pl.UInt32).over("run"))
    frame = frame.with_columns(id=pl.coalesce(pl.col("id").gather(steps["row"].gather(own)), "id"))
    around = nearest(parent, is_step | is_inner)
    frame = frame.with_columns(
        parent=pl.when(pl.col("run") == pl.col("run").gather(around)).then(pl.col("id").gather(around)),
        holder=own.gather(nearest_or_self(parent, is_step)),
        file=files.gather(activities["file"]),
    )
    inner = frame.filter(is_inner).drop(_OF_ANY_ACTIVITY, strict=False)
    inner = inner.with_columns(values=_values(storable_columns(inner, content)))
    inner = inner.group_by("holder").agg(inside=pl.struct(pl.col(name).cast(kind) for name, kind in INNER.items()))
    stored, shown = storable_columns(steps, content), shown_columns(steps, content)
    carried = [name for name in stored if name.startswith(DATA + LATEST) or name not in shown]
    label = pl.col("label").cast(pl.String)
    details = steps.with_row_index("holder").join(inner, on="holder", how="left", maintain_order="left")
    return details.with_columns(
        id=frame["id"].gather(steps["row"]),
        parent=frame["parent"].gather(steps["row"]),
        role=pl.when(pl.col("role") != "state").then("role").cast(pl.String),
        label=pl.when(label != pl.col("state").cast(pl.String)).then(label),
        name=pl.col("name").cast(pl.String) if rules.inner else pl.lit(None, pl.String),
        incomplete=pl.when("incomplete").then(True),
        unclear=pl.col("unclear").cast(pl.String),
        claimed=pl.col("claimed").cast(pl.String),
        values=_values(carried),
    ).select(detail=pl.struct(_KEPT))


def with_outside_steps(runs: pl.DataFrame, selected: Steps, files: pl.Series) -> pl.DataFrame:
    """A lost result or a limit is seldom on a step. One empty value is kept too, to show that the run was judged."""
    activities = selected.activities
    names = [name for name in _OF_ANY_ACTIVITY if name in activities.columns]
    if not names:
        return runs.with_columns(outside=pl.lit(None, pl.List(pl.Struct(OUTSIDE_STEPS))))
    is_kept = pl.any_horizontal((pl.col(name) != "") | pl.col(name).is_first_distinct().over("run") for name in names)
    rows = activities.filter(is_kept, ~marked(selected.steps["row"], len(activities)))
    rows = rows.with_columns(values=_values(names), file=files.gather(rows["file"])).drop_nulls("values")
    outside = pl.struct(pl.col(name).cast(kind) for name, kind in OUTSIDE_STEPS.items())
    return runs.join(rows.group_by("run").agg(outside=outside), on="run", how="left", maintain_order="left")


def _values(columns: list[str]) -> pl.Expr:
    return json_object({name.removeprefix(DATA): pl.col(name) for name in columns})
