"""The views of `show`, for the runs that were picked."""

from collections import defaultdict

import polars as pl

from tracekit.analyses.paths import NO_STEP
from tracekit.render.formatting import cell
from tracekit.render.json_output import document, with_iso_times
from tracekit.render.style import OUTCOME_STYLES, Style, short_id, table
from tracekit.render.timeline import timeline
from tracekit.results.results import Results
from tracekit.results.tables import board_table, findings_at_steps, step_table

_NONE = "No run fits."


def timelines(results: Results, runs: pl.DataFrame, style: Style, whole: bool) -> str:
    frames = step_table(results, runs["run"]), findings_at_steps(results.findings, runs)
    steps, findings = (defaultdict(frame.clear, frame.partition_by("run", as_dict=True)) for frame in frames)
    blocks = (timeline(run, steps[run["run"],], findings[run["run"],], style, whole) for run in runs.rows(named=True))
    return "\n\n".join(blocks) or _NONE


def one_line_each(results: Results, runs: pl.DataFrame, style: Style) -> str:
    """`a > (b | c) > d! > [e]`: steps at the same time share brackets, `!` failed, and an open run is at `[e]`."""
    if runs.is_empty():
        return _NONE
    steps, rules = step_table(results, runs["run"]), results.main.rules
    failures = [state for state in steps["state"].unique() if rules.profile(state).failure]
    failed = (pl.col("status") == "error") | pl.col("state").is_in(failures)
    word = pl.when(failed).then(pl.col("state") + "!").otherwise("state")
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
        f"{style(short_id(run).ljust(size))}  {style(outcome.ljust(10), OUTCOME_STYLES[outcome])}  {style(trail)}"
        for run, outcome, trail in lines.rows()
    )


def as_json(results: Results, runs: pl.DataFrame) -> str:
    steps = step_table(results, runs["run"])
    nested = with_iso_times(steps).group_by("run").agg(steps=pl.struct(pl.exclude("run", "wave")))
    runs = with_iso_times(runs).drop("steps").join(nested, on="run", how="left", maintain_order="left")
    return document(runs=runs.with_columns(pl.col("steps").fill_null([])))


def board(results: Results, runs: pl.DataFrame, style: Style | None) -> str:
    """As JSON if there is no style."""
    open_runs = board_table(results).join(runs, on="run", how="semi", maintain_order="left")
    if style is None:
        return document(board=open_runs)
    rows = [
        [short_id(run), outcome, state or NO_STEP, owner or "", cell("silent_ms", silent_ms)]
        for run, outcome, state, owner, silent_ms in open_runs.rows()
    ]
    heads = ["run", "outcome", "state", "owner", "silent for"]
    return "\n".join(table(style, heads, rows, left=(0, 1, 2, 3))) if rows else "No run is open."
