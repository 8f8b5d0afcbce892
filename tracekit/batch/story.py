"""What a run's story needs beside its steps: how they nest, the calls inside them, and the messages between them.

These become columns of the steps, so they are spilled, filtered and renumbered with them.
"""

import polars as pl
from msgspec.structs import replace

from tracekit.batch.checked import Checked
from tracekit.conditions.names import HEARD, SAID
from tracekit.frames import has_any, left_join, positions
from tracekit.steps.activities import DATA, OWN_ERROR, starts_run
from tracekit.steps.select import Steps
from tracekit.steps.tree import marked, nearest

_DEEPEST = 8
_HOLDS_CALLS = pl.col("role").is_in(["node", "agent", "workflow"])
_PRIVATE = {"args": DATA + "args", "result": DATA + "result", "whole_error": DATA + OWN_ERROR}


def with_story(checked: Checked, selected: Steps, content: bool) -> Checked:
    """Steps gain `depth`, `within` (the step around) and `calls`.

    With `content` they also gain `whole_error`, `holds_calls` (by their role), `messages` (those just before them) and
    `told` (the number of all before them). A run's `messages` came after its last step.
    """
    activities, rows, steps, runs = selected.activities, selected.steps["row"], checked.steps, checked.runs
    is_step, parent = marked(rows, len(activities)), activities["parent"]
    private = {name: pl.col(column) for name, column in _PRIVATE.items() if content and column in activities.columns}
    if "whole_error" in private:
        steps = steps.with_columns(selected.steps.select(whole_error=private["whole_error"]))
    if content:
        messages = selected.messages.with_columns(number=pl.int_range(pl.len(), dtype=pl.UInt32).over("run"))
        activities = activities.with_columns(told=_told(activities, messages))
        steps = steps.with_columns(told=_told_before_steps(activities[rows], messages))
        steps, runs = _with_messages(steps, runs, messages.filter(pl.col("role") != "result"))
        steps = steps.with_columns(selected.steps.select(holds_calls=_HOLDS_CALLS))
        private["told"] = pl.col("told")
    if has_any(activities, "parent"):
        holder = nearest(parent, is_step)
        is_call = (activities["role"] == "tool").fill_null(False) & ~is_step & holder.is_not_null()
        activities = activities.with_columns(holder=holder, depth=_depths(nearest(parent, is_step | is_call)))
        own = (value.alias(name) for name, value in private.items())
        call = pl.struct("depth", "status", "start", "duration", "actor", *own, state="label")
        calls = activities.filter(is_call).sort("t0", maintain_order=True).group_by(row="holder").agg(calls=call)
        steps = steps.with_columns(activities["depth"].gather(rows), left_join(rows.to_frame(), calls, "row")["calls"])
        numbers = steps["step"].clear(len(activities)).scatter(rows, steps["step"])
        steps = steps.with_columns(within=numbers.gather(holder.gather(rows)))
    return replace(checked, steps=steps, runs=runs)


def _depths(holder: pl.Series) -> pl.Series:
    depth, around = pl.zeros(len(holder), pl.UInt8, eager=True), holder
    for _ in range(_DEEPEST):
        if not around.count():
            break
        depth, around = depth + around.is_not_null().cast(pl.UInt8), holder.gather(around)
    return depth


def _told(activities: pl.DataFrame, messages: pl.DataFrame) -> pl.Series:
    """`HEARD` stops before the reply that asked for a call, and a story tells that reply first."""
    heard = activities.select("run", number=pl.col(DATA + HEARD).cast(pl.UInt32, strict=False))
    reply = left_join(heard, messages.filter(role="assistant"), "run", "number")["text"]
    return heard["number"].fill_null(0) + (reply == activities[DATA + SAID]).fill_null(False).cast(pl.UInt32)


def _told_before_steps(steps: pl.DataFrame, messages: pl.DataFrame) -> pl.Series:
    """The opening request is often first recorded by a model call inside the first node, and came before that node."""
    is_answer = pl.col("role").is_in(["assistant", "result"])
    openings = messages.group_by("run").agg(opening=(~is_answer.cum_max()).sum())
    opening = pl.min_horizontal(pl.col("opening").fill_null(0), pl.col("told").shift(-1).over("run"))
    told = pl.max_horizontal("told", pl.when(starts_run, _HOLDS_CALLS).then(opening))
    steps = left_join(steps.select("run", "role", "told"), openings, "run").with_columns(told=told)
    return steps.select(pl.col("told").cum_max().over("run")).to_series()


def _with_messages(
    steps: pl.DataFrame, runs: pl.DataFrame, messages: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    own = positions(len(steps)).to_frame("position")
    firsts = steps.select("run", "told").hstack(own).unique(["run", "told"], keep="first", maintain_order=True)
    placed = messages.with_columns(told=pl.col("number") + 1).join_asof(
        firsts, on="told", by="run", strategy="forward", check_sortedness=False
    )
    message = pl.struct("number", "role", "text", "actor")
    before = placed.group_by("position").agg(messages=message)
    after = placed.filter(pl.col("position").is_null()).group_by("run").agg(messages=message)
    return steps.with_columns(left_join(own, before, "position")["messages"]), left_join(runs, after, "run")
