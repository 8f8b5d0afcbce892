"""The `loop` level: states derived from a run's model and tool calls."""

import polars as pl

from tracekit.frames import left_join
from tracekit.steps.activities import INTERRUPTED, NAME, OK, after, before, completed, ends_run, run_code, starts_run
from tracekit.steps.dialects import CLOSING_TOOLS
from tracekit.steps.tree import holding, nearest


def with_loop(activities: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The activities with one more for each state of the loop, which holds its calls, and a mask of the new ones."""
    calls = _calls(activities)
    runs = activities.group_by("run").agg(
        run_start=pl.col("start").min(), run_end=pl.col("end").max(), stopped=pl.col("run_status").count() > 0
    )
    states = _states(left_join(_turns(calls), runs, "run")).with_row_index("holder", len(activities))
    holders = calls.join(states.filter("holds").select("turn", "holder"), on="turn")
    parent = activities["parent"].clone().scatter(holders["row"], holders["holder"])
    joined = pl.concat([activities.with_columns(parent), completed(states)], how="diagonal", rechunk=True)
    return joined, pl.int_range(len(joined), eager=True) >= len(activities)


def _calls(activities: pl.DataFrame) -> pl.DataFrame:
    """The agent's own calls in order, each with the number of its turn. A sub-agent's lie inside a tool."""
    parent, role = activities["parent"], activities["role"]
    is_tool, is_model = role.is_in(["tool", "handoff"]), role == "model"
    own = (is_tool | (is_model & ~holding(parent, is_model))) & nearest(parent, role == "tool").is_null()
    calls = activities.with_columns(is_tool=is_tool).with_row_index("row").filter(own).drop_nulls("run")
    calls = calls.sort(run_code, "t0", maintain_order=True)
    closes = pl.col("is_tool") & pl.col("label").is_in(CLOSING_TOOLS) & (pl.col("status") == "ok") & ends_run
    calls = calls.filter(~closes.fill_null(False))
    next_is_tool = pl.col("is_tool").shift(-1).over("run", "actor")
    served = (next_is_tool | after(pl.col("is_tool"))).fill_null(False)
    # A last call that asks for an unnamed tool may be giving its answer through one.
    asks = pl.col("asked").is_not_null() & ~(pl.col("asked").is_in(["", *CLOSING_TOOLS]) & ends_run)
    calls = calls.with_columns(failed=pl.col("status") == "error", unserved=asks & ~served & ~pl.col("is_tool"))
    breaks = ~pl.col("is_tool") & before(pl.col("failed") | pl.col("unserved"))
    return calls.with_columns(turn=(starts_run | (pl.col("is_tool") != before(pl.col("is_tool"))) | breaks).cum_sum())


def _turns(calls: pl.DataFrame) -> pl.DataFrame:
    return calls.group_by("turn", maintain_order=True).agg(
        pl.col("run", "is_tool", "t0", "actor", "file", "line").first(),
        pl.col("history", "copied").last(),
        pl.col("start").min(),
        pl.col("end").max(),
        pl.col("failed", "unserved").any(),
        paused=(pl.col("status") == "interrupted").any(),
        failed_line=pl.col("line").filter("failed").first(),
        failed_file=pl.col("file").filter("failed").first(),
    )


def _states(turns: pl.DataFrame) -> pl.DataFrame:
    is_tool, failed, start, end = pl.col("is_tool"), pl.col("failed"), pl.col("start"), pl.col("end")
    waiting = pl.when("paused").then(INTERRUPTED).otherwise(OK)
    asked_at = pl.when(start.is_not_null()).then(pl.min_horizontal(before(end), start))
    done = ends_run & ~(is_tool | failed | pl.col("unserved") | pl.col("stopped"))
    parts = [
        ("Idle", starts_run, pl.col("run_start"), start),
        ("Reasoning", ~is_tool, start, end),
        ("Action", is_tool, asked_at, start),
        ("Waiting", is_tool, start, end),
        ("Action", pl.col("unserved") & ~failed, end, end),
        ("Failed", failed, end, end),
        ("Completion", done, end, pl.col("run_end")),
    ]
    frames = [
        turns.with_columns(
            label=pl.lit(state).cast(NAME),
            start=begins,
            end=ends,
            occurs=occurs,
            holds=state in ("Reasoning", "Waiting"),
            status=waiting if state == "Waiting" else OK,
            file="failed_file" if state == "Failed" else "file",
            line="failed_line" if state == "Failed" else "line",
        ).filter("occurs")
        for state, occurs, begins, ends in parts
    ]
    states = pl.concat(frames).sort("turn", maintain_order=True)
    # The loop is a sequence by its making, so for ordering each state is an instant.
    return states.with_columns(role=pl.lit("state"), t1="t0", duration=(end - start).clip(0))
