"""The analyses by name."""

from collections.abc import Callable

import polars as pl

from tracekit.analyses.concurrency import time_between_steps
from tracekit.analyses.contrast import contrast, contrast_remarks
from tracekit.analyses.error_groups import error_groups
from tracekit.analyses.failures import failure_matrix
from tracekit.analyses.metrics import move_figures, state_figures
from tracekit.analyses.outliers import outliers
from tracekit.analyses.paths import path_figures
from tracekit.analyses.splits import per_group, split_keys
from tracekit.analyses.trials import flaky_tasks, trial_remarks, trials
from tracekit.errors import TracekitError
from tracekit.frames import total
from tracekit.results.layer import Layer
from tracekit.results.results import Results
from tracekit.results.tables import run_table
from tracekit.steps.activities import USAGE
from tracekit.steps.splits import CALENDAR, SPLIT_BY
from tracekit.wording import listing, suggestion

VIEWS: dict[str, Callable[[Results], pl.DataFrame]] = {
    "states": lambda results: state_figures(results.main, time_between_steps(results.main)),
    "transitions": lambda results: move_figures(results.main),
    "paths": lambda results: path_figures(results.main),
    "failures": lambda results: failure_matrix(results.main),
    "outliers": lambda results: outliers(results.main),
    "runs": run_table,
    "trials": lambda results: per_group(results.main, trials),
    "flaky": lambda results: per_group(results.main, flaky_tasks),
    "contrast": lambda results: per_group(results.main, lambda runs: contrast(results, runs)),
    "errors": lambda results: error_groups(results.main),
}


def analyse(results: Results, view: str) -> pl.DataFrame:
    """One view, with a leading `group` column if the runs were split."""
    if view not in VIEWS:
        raise TracekitError(f"unknown view `{view}`; {suggestion(view, VIEWS)}")
    _require_groups(results.main)
    return VIEWS[view](results)


def remarks(results: Results, view: str, frame: pl.DataFrame, group: str | None = None) -> list[str]:
    """The sentences that belong beside a view's rows, or beside those of one group."""
    runs = results.main.runs if group is None else results.main.runs.filter(group=group)
    if view == "contrast":
        return contrast_remarks(results, runs, frame)
    return trial_remarks(runs) if view == "trials" else []


def overview(results: Results, view: str | None) -> tuple[dict[str, object], dict[str, pl.DataFrame]]:
    """The totals, and one view by its name, or else the states and the transitions."""
    layer = results.main
    _require_groups(layer)
    between = time_between_steps(layer)
    states = state_figures(layer, between)
    names = [view] if view else ["states", "transitions"]
    frames = {name: states if name == "states" else analyse(results, name) for name in names}
    usage = layer.runs.select(map(total, USAGE)).with_columns(pl.col("cost").round(9)).row(0, named=True)
    totals = {
        "runs": len(layer.runs),
        "steps": layer.step_count,
        "level": layer.level,
        "retries": states["retries"].sum(),
        "errors": states["errors"].sum(),
        "refused": layer.diagnostics.refused.total(),
        "between_steps_ms": between,
    }
    return totals | usage, frames


def _require_groups(layer: Layer) -> None:
    fields = [each for each in layer.runs if split_keys(layer) and each.name.startswith(SPLIT_BY)]
    if not (by := next((each.name.removeprefix(SPLIT_BY) for each in fields if not each.count()), None)):
        return
    if by in CALENDAR:
        raise TracekitError(
            f"cannot split by {by}: no run has a time; name the field that holds it: --fields time=NAME"
        )
    others = listing(["outcome", *CALENDAR], "or")
    raise TracekitError(f"no run has the field `{by}`; name one as the trace spells it, or split by {others}")
