"""Runs, one to a line."""

import polars as pl

from tracekit.analyses.paths import NO_STEP
from tracekit.render.stats_words import cell
from tracekit.render.style import OUTCOME_STYLES, Style, short_id, table
from tracekit.rules.machine import Machine
from tracekit.wording import duration


def one_lines(runs: pl.DataFrame, steps: pl.DataFrame, rules: Machine, paint: Style) -> str:
    """`a > (b | c) > d! > [e]`: steps at the same time share brackets, `!` failed, and an open run is at `[e]`."""
    failures = [state for state in steps["state"].unique() if rules.profile(state).failure]
    word = pl.col("state") + pl.when((pl.col("status") == "error") | pl.col("state").is_in(failures)).then(
        pl.lit("!")
    ).otherwise(pl.lit(""))
    waves = steps.group_by("run", "wave", maintain_order=True).agg(word=word.str.join(" | "), size=pl.len())
    waves = waves.join(runs.select("run", "outcome"), on="run", maintain_order="left")
    is_open = pl.col("outcome").is_in(["unfinished", "paused"]) & pl.col("run").is_last_distinct()
    shown = (
        pl.when(is_open)
        .then("[" + pl.col("word") + "]")
        .when(pl.col("size") > 1)
        .then("(" + pl.col("word") + ")")
        .otherwise("word")
    )
    trails = waves.with_columns(word=shown).group_by("run").agg(trail=pl.col("word").str.join(" > "))
    lines = runs.join(trails, on="run", how="left", maintain_order="left").select(
        "run", "outcome", pl.col("trail").fill_null(NO_STEP)
    )
    size = max(len(short_id(run)) for run in lines["run"])
    return "\n".join(
        f"{paint(short_id(run).ljust(size))}  {paint(outcome.ljust(10), OUTCOME_STYLES[outcome])}  {paint(trail)}"
        for run, outcome, trail in lines.rows()
    )


def board_text(board: pl.DataFrame, paint: Style) -> str:
    rows = [
        [short_id(run), outcome, state or NO_STEP, owner or "", cell(silent_ms, duration)]
        for run, outcome, state, owner, silent_ms in board.rows()
    ]
    heads = ["run", "outcome", "state", "owner", "silent for"]
    return "\n".join(table(paint, heads, rows, left=(0, 1, 2, 3))) if rows else "No run is open."
