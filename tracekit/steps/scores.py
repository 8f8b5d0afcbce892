"""Each run's score and task, and whether it passed."""

import polars as pl

from tracekit.frames import has_any, left_join
from tracekit.rules.keys import Trace
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA, OWN_SCORE, OWN_TASK

_UNGRADED = {
    "score": pl.lit(None, pl.Float64),
    "task": pl.lit(None, pl.String),
    "passed": pl.lit(None, pl.Boolean),
    "bad_score": pl.lit(False),
}


def score_paths(trace: Trace) -> list[str]:
    """Where the score and the task are: in the fields that the user named, else where the format has its own."""
    return [own_path(trace.score) if trace.score else OWN_SCORE, own_path(trace.task) if trace.task else OWN_TASK]


def with_own_scores(events: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    """A score is often on the event that ends the run, which is no step and keeps only the own paths."""
    pairs = zip((OWN_SCORE, OWN_TASK), score_paths(trace), strict=True)
    return events.with_columns(pl.col(DATA + path).alias(DATA + own) for own, path in pairs if DATA + path in events)


def with_scores(runs: pl.DataFrame, activities: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    """The runs with `score`, `task` and `passed`. Each is null where it is not known, or was not read.

    `bad_score` marks a score that was recorded and is no number.
    """
    if not any(has_any(activities, DATA + path) for path in (OWN_SCORE, OWN_TASK, *score_paths(trace))):
        return runs.with_columns(**_UNGRADED)
    for name, *paths in zip(("score", "task"), (OWN_SCORE, OWN_TASK), score_paths(trace), strict=True):
        if path := next((path for path in paths if has_any(activities, DATA + path)), None):
            values = activities.select("run", "t1", value=pl.col(DATA + path).replace("", None)).drop_nulls()
            latest = values.group_by("run").agg(pl.col("value").sort_by("t1", "value").last().alias(name))
            runs = left_join(runs, latest, "run")
        else:
            runs = runs.with_columns(pl.lit(None, pl.String).alias(name))
    text = pl.col("score").str.strip_chars().str.to_lowercase()
    truth = text.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)
    number = text.cast(pl.Float64, strict=False)
    score = pl.coalesce(truth.cast(pl.Float64), pl.when(number.is_finite()).then(number))
    passed = pl.coalesce(truth, score >= trace.pass_score)
    return runs.with_columns(score=score, passed=passed, bad_score=text.is_not_null() & score.is_null())
