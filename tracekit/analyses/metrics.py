"""Time, visits, retries, errors, tokens and cost, per state and per move."""

from collections.abc import Callable

import polars as pl

from tracekit.analyses.concurrency import peaks, time_between_by_group
from tracekit.analyses.quantiles import duration_quantiles
from tracekit.analyses.splits import in_group, split_keys, with_group
from tracekit.frames import total
from tracekit.model import MILLISECOND, OUTCOMES
from tracekit.results.layer import Layer, Part
from tracekit.results.results import Results
from tracekit.results.tables import run_table
from tracekit.rules.transitions import TransitionKind
from tracekit.steps.activities import USAGE
from tracekit.wording import count

IS_ILLEGAL = pl.col("transition_kind").is_in([TransitionKind.ILLEGAL.value, TransitionKind.PAST_FAILURE.value])
_TIMES = ("total_ms", "share", "p50_ms", "p95_ms", "max_ms", "peak_concurrency")


def _sums(rows: Callable[[Part], pl.LazyFrame], layer: Layer, keys: list[str], **terms: pl.Expr) -> pl.DataFrame:
    terms |= {"total_ns": pl.col("duration").cast(pl.Float64), "errors": pl.col("status") == "error"}

    def of_part(part: Part) -> pl.LazyFrame:
        return (
            with_group(rows(part), part)
            .with_columns(**terms)
            .group_by(keys)
            .agg(*map(total, (*terms, *USAGE)), count=pl.len(), longest=pl.max("duration"), earliest=pl.min("step"))
        )

    sums = layer.each(of_part).group_by(keys)
    merged = sums.agg(*map(total, (*terms, *USAGE, "count")), pl.max("longest"), pl.min("earliest"))
    return merged.with_columns(pl.col("cost").round(9), total_ms=(pl.col("total_ns") / MILLISECOND).round(6))


def state_figures(layer: Layer, between_ms: float | None) -> pl.DataFrame:
    """In the order in which runs reach the states. A share is of all time, that between steps included."""
    split = split_keys(layer)
    keys = [*split, "state"]
    states = _sums(
        lambda part: part.steps, layer, keys, timed=pl.col("start").is_not_null(), places=pl.col("step").cast(pl.Int64)
    )
    retries = layer.each(
        lambda part: with_group(part.steps.drop_nulls("retried"), part).group_by(*split, state="retried").len("retries")
    )
    spread = duration_quantiles(layer, keys, {"p50_ms": 0.5, "p95_ms": 0.95})
    for more in (spread, retries.group_by(keys).sum(), layer.each(peaks).group_by(keys).max()):
        states = states.join(more, on=keys, how="left")
    between = pl.lit(between_ms or 0)
    if split:
        states, between = states.join(time_between_by_group(layer), on="group"), pl.col("between")
    whole = in_group(pl.col("total_ms").sum(), layer) + between
    return (
        states.with_columns(
            pl.col("state").cast(pl.String),
            pl.col("retries").fill_null(0),
            visits="count",
            max_ms=(pl.col("longest") / MILLISECOND).round(6),
            share=pl.when(whole > 0).then(pl.col("total_ms") / whole).round(9),
            peak_concurrency=pl.when(pl.col("timed") > 0).then(pl.col("peak").fill_null(1)).cast(pl.UInt32),
        )
        .sort(*split, "earliest", pl.col("places") / pl.col("visits"), "state")
        .select(*keys, "visits", "retries", "errors", *_TIMES, *USAGE)
    )


def move_figures(layer: Layer) -> pl.DataFrame:
    """The commonest first. A move's time, tokens and cost are those of the steps that it leads to."""
    split = split_keys(layer)
    moves = _sums(
        lambda part: pl.concat([part.steps, part.other_moves], how="diagonal"),
        layer,
        [*split, "from", "state"],
        illegal=IS_ILLEGAL,
        retries=pl.col("retried").is_not_null(),
    )
    return (
        moves.drop_nulls("from")
        .with_columns(pl.col("from").cast(pl.String), to=pl.col("state").cast(pl.String))
        .sort(*split, -pl.col("count").cast(pl.Int64), "from", "to")
        .select(*split, "from", "to", "count", "illegal", "retries", "errors", "total_ms", "tokens", "cost")
    )


def group_totals(results: Results) -> pl.DataFrame:
    """The totals of each group, in the order of their names. `priced` counts the runs that have a cost."""
    sums = (
        run_table(results)
        .group_by("group")
        .agg(*map(total, ("steps", "retries", *USAGE)), runs=pl.len(), priced=pl.col("cost").count())
    )
    between = time_between_by_group(results.main).rename({"between": "between_steps_ms"})
    return sums.join(between, on="group", how="left").sort("group")


def figure_notes(results: Results) -> list[str]:
    runs = results.main.runs
    lacking = {name: runs[name].null_count() for name in ("tokens", "cost")}
    gaps = [f"{name} for {size:,}" for name, size in lacking.items() if 0 < size < len(runs)]
    unknown = f"totals leave out what is not known: {' and '.join(gaps)} of {count(len(runs), 'run')}"
    return results.reading_notes + [unknown] * bool(gaps) + _score_notes(results.main)


def _score_notes(layer: Layer) -> list[str]:
    runs = layer.runs
    bad, of_all = runs.filter("bad_score")["run"].cast(pl.String), f"of {count(len(runs), 'run')}"
    missing = runs["score"].null_count() - len(bad)
    notes = [f"no score for {missing:,} {of_all}: they neither passed nor failed"] * (0 < missing < len(runs))
    if len(bad):
        notes.append(
            f"the score is no number, true or false in {len(bad):,} {of_all}, such as {min(bad)}: "
            "they neither passed nor failed; name another field with --score"
        )
    return notes


def run_counts(results: Results, group: str | None = None) -> dict[str, dict[str, int]]:
    """How the runs ended, whether they kept the rules, and their scores. A part that is not known is empty."""
    runs = results.main.runs if group is None else results.main.runs.filter(group=group)
    broke = int(runs["run"].cast(pl.String).is_in(results.errors["run"].drop_nulls().implode()).sum())
    scored, passed, bad = runs["passed"].count(), int(runs["passed"].sum()), int(runs["bad_score"].sum())
    scores = {"passed": passed, "failed": scored - passed, "missing": len(runs) - scored - bad, "no_number": bad}
    return {
        "outcomes": {outcome: int((runs["outcome"] == outcome).sum()) for outcome in OUTCOMES},
        "rules": {} if results.main.rules.is_blank else {"kept": len(runs) - broke, "broke": broke},
        "scores": scores if scored or bad else {},
    }


def refusals(layer: Layer) -> pl.DataFrame:
    rows = [(*key, times) for key, times in layer.diagnostics.refused.items()]
    counts = pl.DataFrame(rows, {"state": pl.String, "check": pl.String, "count": pl.UInt32}, orient="row")
    return counts.sort(-pl.col("count").cast(pl.Int64), "state", "check")
