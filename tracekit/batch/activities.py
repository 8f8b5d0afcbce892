"""Activities as the subjects of rules, whether or not they are steps at the level."""

from typing import Literal

import polars as pl

from tracekit.batch.records import Records
from tracekit.frames import left_join
from tracekit.rules.machine import Machine
from tracekit.steps.activities import DATA, NAME, per_name, run_code
from tracekit.steps.data import value_at
from tracekit.steps.select import Steps


def marked_activities(selected: Steps, rules: Machine, path: str, names_a_state: bool) -> pl.DataFrame:
    """Those with a text at the path. If it names a state, the activity asked for a step in that state."""
    rows = selected.activities.with_row_index("row").filter(value_at(path) != "")
    if not names_a_state:
        return _at_steps(rows.with_columns(state=None), selected, "t1")
    return _at_steps(_with_states(rows.with_columns(label=value_at(path).cast(NAME)), rules), selected, "t0", "label")


def call_records(selected: Steps, rules: Machine) -> Records:
    """The tool calls. Events do not say what is one, and in a run with none, any step with arguments stands in."""
    is_tool = (pl.col("role") == "tool").fill_null(False)
    has_args = value_at("args").is_not_null() if DATA + "args" in selected.activities.columns else pl.lit(False)
    is_call = is_tool | (has_args & pl.col("role").is_not_null()) if selected.kind == "events" else is_tool
    stands_in = has_args & pl.col("row").is_in(selected.steps["row"].implode()) & ~is_call.any().over("run")
    rows = selected.activities.with_row_index("row").with_columns(is_call=is_call).filter(is_call | stands_in)
    rows = _at_steps(_with_states(rows, rules), selected, "t0").sort(run_code, "t0", "row").with_row_index("position")
    links = dict.fromkeys(("from", "from_failed", "transition_kind", "retried"))
    return Records(rows.with_columns(**links), pl.DataFrame(), pl.DataFrame(), rules)


def _with_states(rows: pl.DataFrame, rules: Machine) -> pl.DataFrame:
    return rows.with_columns(state=per_name(rows["label"], rules.state_named, pl.String).cast(NAME)).drop_nulls("state")


def _at_steps(rows: pl.DataFrame, selected: Steps, time: str, *same: str) -> pl.DataFrame:
    """With a `step`: the activity's own, or else the latest to begin by its `time`, or the next of the `same` name."""
    rows = rows.filter(run_code.is_in(selected.runs["run"].to_physical().implode()))
    rows = left_join(rows, selected.steps.select("row", "step"), "row")
    if not rows["step"].has_nulls():
        return rows
    steps = selected.steps.select("run", *same, at="t0", earlier="step").sort("at", maintain_order=True)
    strategy: Literal["forward", "backward"] = "forward" if same else "backward"
    rows = rows.sort(time, "row").join_asof(
        steps, left_on=time, right_on="at", by=["run", *same], strategy=strategy, check_sortedness=False
    )
    return rows.with_columns(pl.coalesce("step", "earlier")).drop("at", "earlier")
