"""The runs behind each number and mark of the page.

A filter is a `key` and a `value`. It is worked out here for all runs, so the page can say how many of them it lists.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from tracekit.analyses.contrast import run_features
from tracekit.analyses.error_groups import failed_steps
from tracekit.analyses.failures import bad_runs
from tracekit.analyses.metrics import IS_ILLEGAL
from tracekit.analyses.paths import runs_with_paths
from tracekit.checks import not_recorded
from tracekit.render.diagram.observed import MOVE_CHECKS
from tracekit.results.layer import LABEL, Layer, Part, is_called
from tracekit.results.results import Results

LONGEST_NAME = 200
_ALL = pl.lit("")
_STATE = pl.col("state")
_FAILED = pl.col("status") == "error"
_ACCEPTED = pl.col("accepted").is_not_null()


def pair(first: str, second: str) -> str:
    """The value of a filter that has two parts, such as a move."""
    return f"{first[:LONGEST_NAME]}\x1f{second[:LONGEST_NAME]}"


def run_filters(
    results: Results, runs: pl.DataFrame, faults: pl.DataFrame, paths: Sequence[str], features: Sequence[str]
) -> pl.DataFrame:
    """Each `key` and `value` with its `runs` and their `total`. Only the given paths and features get a filter."""
    layer = results.main
    found = [
        *(each for part in layer.parts for each in _of_steps(part, layer, paths)),
        *_of_runs(results, runs),
        *_of_findings(results, faults),
        *_of_gate(results),
    ]
    if features:
        for group in layer.runs.partition_by("group") if "group" in runs.columns else [layer.runs]:
            shown = run_features(results, group).filter(pl.col("feature").is_in(features))
            found.append(_by(shown, "feature", pl.col("feature")))
    typed = pl.col("runs").cast(pl.List(layer.runs.schema["run"]))
    merged = pl.concat(each.with_columns(typed).collect() for each in found).explode("runs").drop_nulls()
    filters = merged.group_by("key", "value").agg(pl.col("runs").unique()).with_columns(total=pl.col("runs").list.len())
    return filters.sort("total", "key", "value", descending=[True, False, False])


def _by(rows: pl.DataFrame | pl.LazyFrame, key: str, *parts: pl.Expr) -> pl.LazyFrame:
    named = {f"part{index}": part for index, part in enumerate(parts)}
    # Grouping comes first, so that a text is made for each filter and not for each step.
    groups = rows.lazy().with_columns(**named).group_by(*named).agg(runs=pl.col("run").unique())
    value = pl.concat_str(pl.col(*named).cast(pl.String).str.head(LONGEST_NAME), separator="\x1f")
    return groups.select(key=pl.lit(key), value=value, runs="runs")


def _of_steps(part: Part, layer: Layer, paths: Sequence[str]) -> Iterator[pl.LazyFrame]:
    yield _by(part.steps, "state", _STATE)
    yield _by(part.steps.filter(_FAILED), "state failed", _STATE)
    yield _by(part.steps, "state retried", pl.col("retried"))
    moves = _moves(part, layer)
    ends = pl.col("from").fill_null(""), _STATE
    yield _by(moves, "move", *ends)
    for flag in ("failed", "illegal", "retried"):
        yield _by(moves.filter(flag), f"move {flag}", *ends)
        yield _by(moves.filter(flag), flag, _ALL)
    yield _by(part.runs, "move", pl.col("last_state"), _ALL)
    yield _by(part.runs, "move outcome", pl.col("last_state"), pl.col("outcome"))
    yield _by(failed_steps(part), "error", _STATE, pl.col("message"))
    last_good = pl.col("last_good").cast(pl.String).fill_null("(start)")
    yield _by(bad_runs(part, layer), "failure", last_good, pl.col("first_failing"))
    places = {path: index for index, path in enumerate(paths)}
    yield _by(runs_with_paths(part), "path", pl.col("path").replace_strict(places, default=None))


def _moves(part: Part, layer: Layer) -> pl.LazyFrame:
    """As the diagram draws them: an undeclared step follows the step before, and a policy blames steps, not moves."""
    before = pl.when(pl.col("step") > 1).then(_STATE.shift())
    source = pl.when(pl.col("transition_kind").is_null()).then(before).otherwise("from")
    blamed = layer.findings.lazy().select(pl.col("run").cast(part.runs.schema["run"]), "step", blamed=True).unique()
    moves = pl.concat([part.steps.with_columns(source.alias("from")), part.other_moves], how="diagonal_relaxed")
    # A start that an export cut off is no finding.
    illegal = IS_ILLEGAL & (pl.col("from").is_not_null() | pl.col("blamed"))
    return (
        moves.join(blamed, on=["run", "step"], how="left")
        .select(
            *("run", "from", "state"),
            failed=_FAILED,
            retried=pl.col("retried").is_not_null(),
            illegal=pl.col("blamed") if layer.rules.is_policy else illegal,
        )
        .collect()
        .lazy()
    )


def _of_runs(results: Results, runs: pl.DataFrame) -> Iterator[pl.LazyFrame]:
    yield _by(runs, "outcome", pl.col("outcome"))
    if runs["passed"].count():
        score = pl.col("passed").cast(pl.String).replace({"true": "passed", "false": "failed"})
        yield _by(runs, "score", score.fill_null("none"))
    if "group" in runs.columns:
        yield _by(runs, "group", pl.col("group"))
    if not results.main.rules.is_blank:
        is_error = pl.col("severity") == "error"
        fails = is_error & ~_ACCEPTED
        tones = results.findings.group_by("run").agg(
            tone=pl.when((fails & (pl.col("check") != not_recorded.CHECK.name)).any())
            .then(pl.lit("broke"))
            .when(fails.any())
            .then(pl.lit("unjudged"))
            .when(is_error.any())
            .then(pl.lit("accepted"))
            .otherwise(pl.lit("warned"))
        )
        yield _by(runs.join(tones, on="run", how="left"), "rules", pl.col("tone").fill_null("kept"))


def _of_findings(results: Results, faults: pl.DataFrame) -> Iterator[pl.LazyFrame]:
    yield _by(faults, "finding", pl.col("kind"))
    yield _by(results.findings, "rule", LABEL)
    yield _by(results.findings, "state rule", _STATE, LABEL)
    yield _by(results.main.findings.filter(~pl.col("check").is_in(MOVE_CHECKS)), "state illegal", _STATE)


def _of_gate(results: Results) -> Iterator[pl.LazyFrame]:
    for index, rate in enumerate(results.gate.rates):
        layer = results.layers[rate.layer]
        hits = layer.findings.filter(is_called(rate.name))
        if hits.is_empty() and rate.runs:
            states = [state for state in layer.visited if layer.rules.is_any(state, [rate.name])]
            hits = layer.runs_visiting(states.__contains__)
        yield _by(hits.select(pl.col("run").cast(pl.String)), "gate", pl.lit(index))
