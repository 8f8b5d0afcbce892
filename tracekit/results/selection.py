"""Choosing runs: by id, by what happened in them, or by rank."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tracekit.errors import TracekitError
from tracekit.frames import has_any
from tracekit.results.baseline import Baseline
from tracekit.results.layer import is_called
from tracekit.results.results import Results
from tracekit.results.tables import run_table
from tracekit.rules.patterns import fits
from tracekit.wording import listing, suggestion

_OF_THE_WHOLE = "counts of what was skipped, refused, unpriced or judged are from before the filter"


def run_named(results: Results, beginning: str) -> str:
    """The run with this id, or the only one whose id begins so."""
    names = results.main.runs["run"].cast(pl.String)
    fitting = [beginning] if beginning in names else names.filter(names.str.starts_with(beginning)).to_list()
    if len(fitting) != 1:
        cause = "begins several ids" if fitting else "is no run's id"
        likely = fitting or names.filter(names.str.contains(beginning, literal=True)).to_list() or names
        raise TracekitError(f"`{beginning}` {cause}; choose from {listing(sorted(likely), 'or', most=5)}")
    return str(fitting[0])


def fitting_runs(runs: pl.DataFrame, predicates: Sequence[Any], constraints: Mapping[str, Any]) -> pl.Series:
    """The ids of the runs that Polars' `filter` keeps."""
    if not predicates and not constraints:
        raise TracekitError('filter: give a condition, such as outcome="failed" or pl.col("steps") > 20')
    named = (name for each in predicates if isinstance(each, pl.Expr) for name in each.meta.root_names())
    for name in (*named, *constraints):
        if name not in runs.columns:
            raise TracekitError(f"filter: runs have no column `{name}`; {suggestion(name, runs.columns)}")
    try:
        kept = runs.filter(*predicates, **constraints)["run"]
    except (pl.exceptions.PolarsError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise TracekitError(f"filter: {cause}; give a true-or-false condition on the columns of `.runs`") from None
    if kept.is_empty():
        raise TracekitError(f"filter: no run fits, out of {len(runs):,}; see their values in `.runs`")
    return kept


def only_runs(results: Results, kept: pl.Series) -> Results:
    """What could not be read stays, since it may belong to any run. So do runs that only later rules tell apart."""
    names = results.main.runs["run"].cast(pl.String)
    dropped = names.filter(~names.is_in(kept.implode()))
    layers = [layer.only(~pl.col("run").cast(pl.String).is_in(dropped.implode())) for layer in results.layers]
    diagnostics = layers[0].diagnostics.branch()
    diagnostics.add(layers[0].diagnostics)
    diagnostics.skip(len(dropped), "run", "that a filter left out")
    diagnostics.notes = list(dict.fromkeys([*diagnostics.notes, _OF_THE_WHOLE]))
    layers[0] = replace(layers[0], diagnostics=diagnostics)
    # An entry of the baseline is not stale because its runs were left out.
    findings = results.findings.filter(pl.col("run").is_in(dropped.implode()).not_(), accepted="baseline")
    baseline = results.baseline and Baseline.of(findings)
    return replace(results, layers=[layer for layer in layers if layer.parts], baseline=baseline)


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
