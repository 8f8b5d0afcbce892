"""Choosing runs: by id, by what happened in them, or by rank."""

from collections.abc import Sequence

import polars as pl

from tracekit.errors import TracekitError
from tracekit.frames import has_any
from tracekit.results.layer import is_called
from tracekit.results.results import Results
from tracekit.results.tables import run_table
from tracekit.rules.patterns import fits
from tracekit.wording import listing, suggestion


def run_named(results: Results, beginning: str) -> str:
    """The run with this id, or the only one whose id begins so."""
    names = results.main.runs["run"].cast(pl.String)
    fitting = [beginning] if beginning in names else names.filter(names.str.starts_with(beginning)).to_list()
    if len(fitting) != 1:
        cause = "begins several ids" if fitting else "is no run's id"
        likely = fitting or names.filter(names.str.contains(beginning, literal=True)).to_list() or names
        raise TracekitError(f"`{beginning}` {cause}; choose from {listing(sorted(likely), 'or', most=5)}")
    return str(fitting[0])


def pick_runs(
    results: Results,
    run_id: str | None,
    outcomes: Sequence[str],
    checks: Sequence[str],
    states: Sequence[str],
    slowest: int | None,
    dearest: int | None,
) -> pl.DataFrame:
    """A run must fit every filter that is given, and any one of a filter's values."""
    runs = run_table(results)
    if run_id is not None:
        runs = runs.filter(pl.col("run") == run_named(results, run_id))
    if outcomes:
        runs = runs.filter(pl.col("outcome").is_in(outcomes))
    if checks:
        runs = _only(runs, results.findings.filter(is_called(*checks)))
    if states:
        known = sorted({*results.main.visited, *results.main.rules.states})
        for pattern in states:
            if not any(fits(state, pattern) for state in known):
                raise TracekitError(f"--state: no state is called `{pattern}`; {suggestion(pattern, known)}")
        runs = _only(runs, results.main.runs_visiting(lambda state: any(fits(state, each) for each in states)))
    if slowest:
        runs = _top(runs, slowest, ["duration_ms"], "no run has times, so none is the slowest")
    if dearest:
        runs = _top(runs, dearest, ["cost", "tokens"], "no run has a cost or tokens, so none is the dearest")
    return runs


def _only(runs: pl.DataFrame, among: pl.DataFrame) -> pl.DataFrame:
    return runs.join(among.select(pl.col("run").cast(pl.String)), on="run", how="semi", maintain_order="left")


def _top(runs: pl.DataFrame, most: int, measures: list[str], cause: str) -> pl.DataFrame:
    if len(runs) and not any(has_any(runs, measure) for measure in measures):
        raise TracekitError(f"{cause}; pick runs by --outcome, --check or --state")
    return runs.sort(measures, descending=True, nulls_last=True, maintain_order=True).head(most)
