"""The whole of checking, for one part of the input and one set of rules."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tracekit.batch.endings import judge_endings, last_steps
from tracekit.batch.links import link
from tracekit.batch.moves import judge_moves
from tracekit.batch.verdicts import Judge
from tracekit.checks.moves import unknown_state
from tracekit.read.ledger import Ledger
from tracekit.rules.machine import Machine
from tracekit.steps.activities import USAGE, data_columns
from tracekit.steps.select import Steps

_KEPT = (
    "run",
    "step",
    "state",
    "start",
    "end",
    "duration",
    "t0",
    "t1",
    "status",
    "event",
    "actor",
    *USAGE,
    "file",
    "line",
)
_LINKS = ("from", "passage", "retried")


class Window(NamedTuple):
    """The first and last time of the whole input."""

    first: int | None
    last: int | None


@dataclass(frozen=True)
class Checked:
    steps: pl.DataFrame
    """Each run's steps stand together, in order."""
    other_moves: pl.DataFrame
    """A step again, with another `from`, for each further state that it succeeds."""
    runs: pl.DataFrame
    findings: pl.DataFrame


def check_steps(selected: Steps, rules: Machine, window: Window, ledger: Ledger) -> Checked:
    judge = Judge(rules)
    steps = selected.steps
    passed_over = not rules.is_policy and not steps["declared"].all()
    linked = link(steps.filter("declared") if passed_over else steps, rules)
    runs = last_steps(selected.runs, linked.steps, rules)
    cut_heads, cut_tails = _at_the_edges(runs, rules, window)
    why = "at the edge of the input, where an export cuts runs"
    ledger.skip(judge_moves(judge, linked.steps, cut_heads), "illegal start", why)
    ledger.skip(judge_endings(judge, runs, cut_tails), "unfinished run", why)
    if passed_over:
        judge.apply(unknown_state, steps.filter(~pl.col("declared")), state="state")
        steps = steps.join(linked.steps.select("row", *_LINKS), on="row", how="left", maintain_order="left")
    else:
        steps = linked.steps
    kept = [*_KEPT, *_LINKS, *data_columns(steps)]
    others = linked.steps[linked.other_sources["position"]].with_columns(linked.other_sources["from"])
    return Checked(
        steps.select(kept),
        others.select(kept),
        runs.select("run", "outcome", "start", "end", *USAGE, "file", "line", last_step="step", last_state="state"),
        judge.findings(),
    )


def _at_the_edges(runs: pl.DataFrame, rules: Machine, window: Window) -> tuple[pl.Series, pl.Series]:
    edge = rules.trace.edge
    if edge is None or window.first is None or window.last is None:
        return runs["run"].clear(), runs["run"].clear()
    return runs.filter(pl.col("start") <= window.first + edge)["run"], runs.filter(pl.col("end") >= window.last - edge)[
        "run"
    ]
