"""What sets failed runs apart from passed ones. It shows association, not cause."""

import math

import polars as pl

from tracekit.analyses.error_groups import failed_steps
from tracekit.analyses.significance import Proportion, rate_rise
from tracekit.results.layer import LABEL, Part
from tracekit.results.results import Results
from tracekit.wording import count

_LEVEL = 0.05
_MIN_RUNS = 5  # On each side, and also with and without a feature.
_COLUMNS = {"feature": pl.String, "passed_share": pl.Float64, "failed_share": pl.Float64, "q": pl.Float64}
_COLUMNS |= {"q_by_task": pl.Float64}
_RUN = pl.col("run").cast(pl.String)


def contrast(results: Results, runs: pl.DataFrame) -> pl.DataFrame:
    """The features that differ beyond chance among some runs, the strongest first."""
    sides = _sides(results, runs)
    rows = [] if _too_few(sides) else _tested(_features(results, sides), sides)
    tests = pl.DataFrame(rows, _COLUMNS, orient="row")
    for name in ("q_by_task", "q"):
        # Benjamini and Hochberg's correction for the number of comparisons.
        q = (pl.col(name) * pl.len() / pl.int_range(1, pl.len() + 1)).cum_min(reverse=True).round_sig_figs(3)
        tests = tests.sort(name, "feature").with_columns(q)
    found = tests.filter(pl.col("q") <= _LEVEL)
    gap = (pl.col("passed_share") - pl.col("failed_share")).abs()
    return found.sort("q", -gap, "feature")


def contrast_remarks(results: Results, runs: pl.DataFrame, found: pl.DataFrame) -> list[str]:
    """Which runs were compared, and what may be concluded."""
    sides = _sides(results, runs)
    good, bad = count(int(sides["passed"].sum()), "run"), int((~sides["passed"]).sum())
    compared = f"{good} that passed, against {bad:,} that failed"
    if not _has_scores(results):
        compared = f"no scores, so {good} with no failed step or error finding, against {bad:,} with one"
    if _too_few(sides):
        return [compared, f"too few runs to tell: each side needs {_MIN_RUNS}, of different tasks"]
    if found.is_empty():
        return [compared, "no difference is larger than chance explains"]
    doubt = "" if (found["q_by_task"] <= _LEVEL).any() else "; the tasks are too few to say that it holds for others"
    return [compared, "this shows association, not cause" + doubt * sides["task"].is_duplicated().any()]


def run_features(results: Results, runs: pl.DataFrame) -> pl.DataFrame:
    """Each `run` that `contrast` compares, with each `feature` that it has."""
    sides = _sides(results, runs)
    return _features(results, sides).join(sides, on="run", how="semi")


def _has_scores(results: Results) -> bool:
    return results.main.runs["passed"].count() > 0


def _sides(results: Results, runs: pl.DataFrame) -> pl.DataFrame:
    """The runs to compare. A run with no task is a task of its own."""
    runs = runs.with_columns(_RUN, task=pl.coalesce("task " + pl.col("task"), "run " + _RUN))
    if not _has_scores(results):
        failing = results.main.each(lambda part: failed_steps(part).select(_RUN).unique())
        wrong = pl.concat([failing["run"], results.errors["run"].drop_nulls()])
        runs = runs.with_columns(passed=~_RUN.is_in(wrong.implode()))
    return runs.drop_nulls("passed").select("run", "task", "passed", "outcome", steps=pl.col("last_step").fill_null(0))


def _too_few(sides: pl.DataFrame) -> bool:
    return any(sides.filter(passed=side)["task"].n_unique() < _MIN_RUNS for side in (True, False))


def _features(results: Results, sides: pl.DataFrame) -> pl.DataFrame:
    """Each `run` with each `feature` that it has. Without scores errors make the sides, so they are no features."""
    scored = _has_scores(results)

    def of_steps(part: Part) -> pl.LazyFrame:
        moves = pl.concat([part.steps, part.other_moves], how="diagonal")
        found = [_of_states(part.steps, moves)]
        if scored:
            found.append(failed_steps(part).select(_RUN, feature=pl.format("{} fails: {}", "state", "message")))
            found.append(failed_steps(part).select(_RUN, feature=pl.lit("has a failed step")))
        return pl.concat(found).unique()

    cuts = {int(sides["steps"].quantile(share, "lower") or 0) for share in (0.25, 0.5, 0.75)}
    found = [results.main.each(of_steps)]
    if not scored:
        found[0] = found[0].join(results.main.each(lambda part: _faultless(part, results)), on="feature", how="semi")
    for cut in cuts:
        found.append(sides.filter(pl.col("steps") > cut).select("run", feature=pl.lit(f"over {count(cut, 'step')}")))
    if scored:
        found.append(results.findings.select("run", feature=pl.format("breaks {}", LABEL)).unique())
        found.append(
            sides.filter(pl.col("outcome") != "succeeded").select("run", feature=pl.format("ends {}", "outcome"))
        )
    return pl.concat(found).drop_nulls()


def _of_states(steps: pl.LazyFrame, moves: pl.LazyFrame) -> pl.LazyFrame:
    visits = steps.select(_RUN, feature=pl.format("visits {}", "state"))
    return pl.concat([visits, moves.select(_RUN, feature=pl.format("moves {} -> {}", "from", "state"))])


def _faultless(part: Part, results: Results) -> pl.LazyFrame:
    """The features that occur at least once with no error. Any other is only an error by another name."""
    blamed = results.errors.lazy().filter(layer=0).select(pl.col("run").cast(part.runs.schema["run"]), "step")
    failed = part.steps.filter(status="error").select("run", "step")
    faulty = pl.concat([blamed, failed])
    steps = part.steps.join(faulty, on=["run", "step"], how="anti")
    moves = pl.concat([part.steps, part.other_moves], how="diagonal").join(faulty, on=["run", "step"], how="anti")
    moves = moves.join(failed.with_columns(pl.col("step") + 1), on=["run", "step"], how="anti")
    return _of_states(steps, moves).select("feature").unique()


def _tested(features: pl.DataFrame, sides: pl.DataFrame) -> list[tuple[str, float, float, float, float]]:
    """Each feature's shares, and two p-values.

    Fisher's test is exact for these runs. Trials of one task are alike, so they say less about other tasks. For that, a
    score test sums the evidence within each task, and takes its variance from those sums.
    """
    size, passed = len(sides), int(sides["passed"].sum())
    sides = sides.with_columns(residual=pl.col("passed").cast(pl.Float64) - passed / size)
    sides = sides.with_columns(of_task=pl.col("residual").sum().over("task"))
    spread = float((sides.unique("task")["of_task"] ** 2).sum())
    tasks = features.join(sides, on="run").group_by("feature", "task")
    sums = tasks.agg(pl.sum("passed", "residual"), pl.first("of_task"), runs=pl.len()).group_by("feature")
    own = pl.col("residual")
    totals = sums.agg(
        pl.sum("runs", "passed", "residual"), square=(own**2).sum(), cross=(own * pl.col("of_task")).sum()
    )
    common = totals.filter(pl.col("runs").is_between(_MIN_RUNS, size - _MIN_RUNS))
    rows = []
    for feature, runs, hits, evidence, square, cross in common.rows():
        good, bad, share = Proportion(hits, passed), Proportion(runs - hits, size - passed), runs / size
        variance = square - 2 * share * cross + share**2 * spread
        by_task = math.erfc(abs(evidence) / math.sqrt(2 * variance)) if variance > 1e-9 else 1.0
        exact = min(1.0, 2 * min(rate_rise(good, bad), rate_rise(bad, good)))
        rows.append((feature, good.share, bad.share, exact, max(by_task, exact)))
    return rows
