"""Choosing runs: by id, by what happened in them, or by rank."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec.structs import replace

from tracekit.errors import TracekitError
from tracekit.frames import has_any
from tracekit.results.baseline import Baseline
from tracekit.results.layer import is_called
from tracekit.results.results import Results
from tracekit.results.tables import run_table
from tracekit.rules.patterns import fits
from tracekit.steps.splits import SPLIT_BY
from tracekit.wording import clipped, listing, suggestion

_OF_THE_WHOLE = "counts of what was skipped, refused, unpriced or judged are from before the filter"


def run_named(results: Results, beginning: str) -> str:
    """The run with this id, or the only one whose id begins so. Of the id `FILE#NAME`, the name alone will do."""
    names = results.main.runs["run"].cast(pl.String)
    fitting = [beginning] if beginning in names else names.filter(names.str.starts_with(beginning)).to_list()
    cause = "begins several ids" if fitting else "is in several files"
    for mark in "#/":  # The report leaves out the file or the folder that all ids begin with.
        fitting = fitting or names.filter(names.str.ends_with(mark + beginning)).to_list()
    if len(fitting) != 1:
        cause = cause if fitting else "is no run's id"
        likely = fitting or names.filter(names.str.contains(beginning, literal=True)).to_list() or names
        raise TracekitError(f"`{beginning}` {cause}; choose from {listing(sorted(likely), 'or', most=5)}")
    return str(fitting[0])


def fitting_runs(
    runs: pl.DataFrame,
    predicates: Sequence[Any],
    constraints: Mapping[str, Any],
    split_by: Callable[[Sequence[str]], Results],
) -> pl.Series:
    """The ids of the runs that Polars' `filter` keeps. A name that is no column is a field of the traces."""
    if not predicates and not constraints:
        raise TracekitError('filter: give a condition, such as outcome="failed" or pl.col("steps") > 20')
    named = (name for each in predicates if isinstance(each, pl.Expr) for name in each.meta.root_names())
    names = list(dict.fromkeys([*named, *constraints]))
    if fields := [name for name in names if name not in runs.columns]:
        runs = _with_fields(runs, split_by(fields).main.runs, fields)
    try:
        kept = runs.filter(*predicates, **constraints)["run"]
    except (pl.exceptions.PolarsError, TypeError) as error:
        cause, types = str(error).partition("\n")[0], "".join(f"; `{name}` is {runs.schema[name]}" for name in names)
        raise TracekitError(f"filter: {cause}{types}; give a true-or-false condition on a run") from None
    if kept.is_empty():
        found = (f"; `{name}` is {_some_values(runs[name])}" for name in names)
        raise TracekitError(f"filter: no run fits, out of {len(runs):,}{''.join(found)}")
    return kept


def _with_fields(runs: pl.DataFrame, split: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    for field in fields:
        if not split[SPLIT_BY + field].count():
            hint = suggestion(field, runs.columns)
            raise TracekitError(f"filter: runs have no column `{field}`, and none has such a field; {hint}")
    values = split.select(pl.col("run").cast(pl.String), **{each: _typed(split[SPLIT_BY + each]) for each in fields})
    return runs.join(values, on="run", how="left", maintain_order="left")


def _typed(texts: pl.Series) -> pl.Series:
    """Fields are read as text. Ids such as `007`, and those too long for an integer, stay text."""
    if texts.str.contains(r"^(?i:true|false)$").all():
        return texts.str.to_lowercase() == "true"
    if texts.str.contains(r"^-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?$").all():
        return texts.cast(pl.Float64 if texts.str.contains(".", literal=True).any() else pl.Int64)
    return texts


def _some_values(column: pl.Series) -> str:
    values = column.drop_nulls().unique().sort()
    return listing([clipped(str(each)) for each in values.head(5)] + ["..."] * (len(values) > 5)) or "always null"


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
    costliest: int | None,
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
    if costliest:
        runs = _top(runs, costliest, ["cost", "tokens"], "no run has a cost or tokens, so none is the costliest")
    return runs


def _only(runs: pl.DataFrame, among: pl.DataFrame) -> pl.DataFrame:
    return runs.join(among.select(pl.col("run").cast(pl.String)), on="run", how="semi", maintain_order="left")


def _top(runs: pl.DataFrame, most: int, measures: list[str], cause: str) -> pl.DataFrame:
    if len(runs) and not any(has_any(runs, measure) for measure in measures):
        raise TracekitError(f"{cause}; pick runs by --outcome, --check or --state")
    return runs.sort(measures, descending=True, nulls_last=True, maintain_order=True).head(most)
