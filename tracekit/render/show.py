"""The views of `show`, for the runs that were picked."""

import polars as pl

from tracekit.render.json_output import document, show_json
from tracekit.render.run_lists import board_text, one_lines
from tracekit.render.style import Style
from tracekit.render.timeline import timeline
from tracekit.results.results import Results
from tracekit.results.tables import board_table, findings_at_steps, step_table

_NONE = "No run fits."


def timelines(results: Results, runs: pl.DataFrame, paint: Style, whole: bool) -> str:
    steps = step_table(results, runs["run"])
    steps_of = steps.partition_by("run", as_dict=True)
    findings = findings_at_steps(results.findings, runs)
    findings_of = findings.partition_by("run", as_dict=True)
    blocks = (
        timeline(
            run,
            steps_of.get((run["run"],), steps.clear()),
            findings_of.get((run["run"],), findings.clear()),
            paint,
            whole,
        )
        for run in runs.rows(named=True)
    )
    return "\n\n".join(blocks) or _NONE


def lines(results: Results, runs: pl.DataFrame, paint: Style) -> str:
    return one_lines(runs, step_table(results, runs["run"]), results.main.rules, paint) if len(runs) else _NONE


def as_json(results: Results, runs: pl.DataFrame) -> str:
    return show_json(runs, step_table(results, runs["run"]))


def board(results: Results, runs: pl.DataFrame, paint: Style | None) -> str:
    """As JSON if there is no paint."""
    open_runs = board_table(results).join(runs, on="run", how="semi", maintain_order="left")
    return document(board=open_runs) if paint is None else board_text(open_runs, paint)
