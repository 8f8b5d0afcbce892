"""The whole of checking, for one part of the input and one set of rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from tracekit.batch.budgets import judge_budgets
from tracekit.batch.data import judge_data
from tracekit.batch.endings import judge_endings, last_steps
from tracekit.batch.groups import with_debts, with_recoveries
from tracekit.batch.history import judge_history
from tracekit.batch.inside import activities_inside, as_outer, judge_tools
from tracekit.batch.links import Linked, link
from tracekit.batch.moves import judge_moves
from tracekit.batch.subjects import Subjects, with_clocks
from tracekit.batch.verdicts import Judge
from tracekit.checks.moves import unknown_state
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.steps.activities import USAGE, data_columns
from tracekit.steps.levels import Survey, choose_level, survey
from tracekit.steps.select import Steps, select_steps

_KEPT = (
    "run",
    "step",
    "state",
    "start",
    "end",
    "duration",
    "wait",
    "t0",
    "t1",
    "status",
    "event",
    "actor",
    *USAGE,
    "file",
    "line",
)
_HISTORY_KEYS = ("requires", "followed_by", "never_after", "exclusive")
_LINKS = ("from", "transition_kind", "retried")


class Window(NamedTuple):
    """The first and last time of the whole input."""

    first: int | None
    last: int | None


class Nest(NamedTuple):
    """A nested machine's input: its kind, and the states that lead down to the machine."""

    kind: Kind
    states: tuple[str, ...]


@dataclass(frozen=True)
class Nesting:
    """The level of each nested machine. One that the whole input has not settled is chosen by this part."""

    settled: Mapping[Nest, str]
    used: dict[Nest, str] = field(default_factory=dict)
    surveys: dict[Nest, Survey] = field(default_factory=dict)
    within: tuple[str, ...] = ()

    def level(self, activities: pl.DataFrame, kind: Kind, rules: Machine) -> str:
        nest, seen = Nest(kind, self.within), survey(activities, kind, rules)
        self.surveys.setdefault(nest, Survey()).add(seen)
        return self.used.setdefault(nest, self.settled.get(nest) or choose_level(seen, kind, rules))


@dataclass(frozen=True)
class Checked:
    steps: pl.DataFrame
    """Each run's steps stand together, in order."""
    other_moves: pl.DataFrame
    """A step again, with another `from`, for each further state that it succeeds."""
    runs: pl.DataFrame
    findings: pl.DataFrame


def check_steps(
    selected: Steps, rules: Machine, window: Window, diagnostics: ReadDiagnostics, nesting: Nesting
) -> Checked:
    judge = Judge(rules)
    steps = selected.steps
    passed_over = not rules.is_policy and not steps["declared"].all()
    linked = link(steps.filter("declared") if passed_over else steps, rules)
    subjects = _subjects(linked, rules)
    runs = last_steps(selected.runs, subjects.steps, rules)
    cut_heads, cut_tails = _at_the_edges(runs, rules, window)
    why = "at the edge of the input, where an export cuts runs"
    diagnostics.skip(judge_moves(judge, subjects.steps, cut_heads), "illegal start", why)
    judge_history(judge, subjects, runs)
    judge_data(judge, subjects)
    judge_tools(judge, subjects, selected)
    for name, inner in rules.inner.items():
        deeper = replace(nesting, within=(*nesting.within, name))
        judge.add(_check_inside(selected, subjects.among([name]), inner, window, diagnostics, deeper))
    judge_budgets(judge, subjects, runs, window.last)
    diagnostics.skip(judge_endings(judge, runs, cut_tails), "unfinished run", why)
    if passed_over:
        judge.apply(unknown_state, steps.filter(~pl.col("declared")), state="state")
        steps = steps.join(subjects.steps.select("row", *_LINKS), on="row", how="left", maintain_order="left")
    else:
        steps = subjects.steps
    kept = [*_KEPT, *_LINKS, *data_columns(steps)]
    others = subjects.steps[linked.other_sources["position"]].with_columns(linked.other_sources["from"])
    return Checked(
        steps.select(kept),
        others.select(kept),
        runs.select(
            "run",
            "outcome",
            "start",
            "end",
            "run_status",
            "unpriced",
            *USAGE,
            "file",
            "line",
            last_step="step",
            last_state="state",
        ),
        judge.findings(),
    )


def _subjects(linked: Linked, rules: Machine) -> Subjects:
    needs_clocks = rules.groups or rules.guards or any(map(rules.having, _HISTORY_KEYS))
    subjects = Subjects(with_clocks(linked.steps) if needs_clocks else linked.steps, linked.other_sources, rules)
    if rules.groups and rules.having("on_error"):
        subjects = Subjects(with_recoveries(subjects, rules), linked.other_sources, rules)
    if rules.having("all_of"):
        subjects.steps = with_debts(subjects, rules)
    return subjects


def _check_inside(
    selected: Steps, steps: pl.DataFrame, inner: Machine, window: Window, diagnostics: ReadDiagnostics, nesting: Nesting
) -> pl.DataFrame:
    if steps.is_empty():
        return Judge(inner).findings()
    activities, kind = activities_inside(selected, steps), selected.kind
    kind = "spans" if kind == "steps" else kind
    inside = select_steps(activities, kind, nesting.level(activities, kind, inner), inner, diagnostics)
    return as_outer(check_steps(inside, inner, window, diagnostics, nesting).findings, steps)


def _at_the_edges(runs: pl.DataFrame, rules: Machine, window: Window) -> tuple[pl.Series, pl.Series]:
    edge = rules.trace.edge
    if edge is None or window.first is None or window.last is None:
        return runs["run"].clear(), runs["run"].clear()
    heads, tails = pl.col("start") <= window.first + edge, pl.col("end") >= window.last - edge
    return runs.filter(heads)["run"], runs.filter(tails)["run"]
