"""The whole of checking, for one part of the input and one set of rules."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.batch.columns import Columns
from tracekit.batch.endings import last_steps
from tracekit.batch.entities import other_entities
from tracekit.batch.groups import left_owing, owed_at_the_end, recover
from tracekit.batch.hints import without_false_skips
from tracekit.batch.inside import activities_inside, as_outer
from tracekit.batch.judge import judge
from tracekit.batch.links import link
from tracekit.batch.nested import NESTING, as_shown
from tracekit.batch.privacy import shown_columns
from tracekit.batch.records import Records, fitting
from tracekit.checks.registry import RUN_CHECKS
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.steps.activities import RUN, USAGE
from tracekit.steps.levels import Survey, choose_level, survey
from tracekit.steps.select import Steps, select_steps

_TIMES = ("start", "end", "duration", "wait", "t0", "t1")
_KEPT = ("run", "step", "state", *_TIMES, "status", "event", "actor", *USAGE, "file", "line")
_OF_A_RUN = ("run", "outcome", "start", "end", "run_status", "unpriced", *USAGE, "file", "line")
_LINKS = ("from", "transition_kind", "retried")


class Window(NamedTuple):
    """The first and last time of the whole input."""

    first: int | None
    last: int | None


class Nest(Struct, frozen=True):
    """A nested machine's input: its kind, and the states that lead down to the machine."""

    kind: Kind
    states: tuple[str, ...]


class Nesting(Struct, frozen=True):
    """The level of each nested machine. One that the whole input has not settled is chosen by this part."""

    settled: Mapping[Nest, str]
    used: dict[Nest, str] = field(default_factory=dict)
    surveys: dict[Nest, Survey] = field(default_factory=dict)
    within: tuple[str, ...] = ()

    def level(self, activities: pl.DataFrame, kind: Kind, rules: Machine) -> str:
        nest, seen = Nest(kind, self.within), survey(activities, kind, rules)
        self.surveys.setdefault(nest, Survey()).add(seen)
        return self.used.setdefault(nest, self.settled.get(nest) or choose_level(seen, kind, rules))


class Checked(Struct, frozen=True):
    steps: pl.DataFrame
    """Each run's steps stand together, in order."""
    other_moves: pl.DataFrame
    """A step again, with another `from`, for each further state that it succeeds."""
    runs: pl.DataFrame
    findings: pl.DataFrame
    judged: Counter[str]
    """How many steps each named rule judged."""
    other_entities: Counter[tuple[str, str]]


def check_steps(
    selected: Steps,
    rules: Machine,
    window: Window,
    diagnostics: ReadDiagnostics,
    nesting: Nesting,
    content: bool = False,
    moves: bool = False,
) -> Checked:
    """Without `content`, the steps lose the values that are private. `moves` is as in `as_shown`."""
    passed_over = not rules.is_policy and not selected.steps["declared"].all()
    steps, other_sources = link(selected.steps.filter("declared") if passed_over else selected.steps, rules)
    records = Records(steps, other_sources, selected.records, rules)
    if rules.groups and rules.has_recoveries:
        recover(records)
        steps = steps.with_columns(records.rows.filter(~pl.col("repeats")).select(_LINKS))
    if rules.joins:
        steps = steps.join(owed_at_the_end(records), on="position", how="left", maintain_order="left")
        records.rows = records.rows.join(left_owing(records), on="position", how="left", maintain_order="left")
    runs = last_steps(selected.runs, steps, rules)
    columns = Columns(records, runs, window.last)
    found, judged = judge(selected, columns)
    findings = [_without_edges(without_false_skips(found, steps), runs, rules, window, diagnostics)]
    for name, inner in rules.inner.items():
        if len(holders := steps.filter(fitting(steps["state"], rules, [name]))):
            deeper = replace(nesting, within=(*nesting.within, name))
            inside = _check_inside(selected, holders, inner, window, diagnostics, deeper)
            findings.append(as_outer(inside.findings, holders))
            judged.update(inside.judged)
    steps, other_sources = as_shown(steps, other_sources, selected, rules, moves)
    kept = [*_KEPT, *_LINKS, *NESTING, *shown_columns(steps, content)]
    others = steps[other_sources["position"]].with_columns(other_sources["from"])
    if passed_over:
        steps = selected.steps.join(steps.select("row", *_LINKS, *NESTING), on="row", how="left", maintain_order="left")
    runs = runs.select(*_OF_A_RUN, last_step="step", last_state="state")
    return Checked(steps.select(kept), others.select(kept), runs, pl.concat(findings), judged, other_entities(columns))


def _check_inside(
    selected: Steps, steps: pl.DataFrame, inner: Machine, window: Window, diagnostics: ReadDiagnostics, nesting: Nesting
) -> Checked:
    activities, kind = activities_inside(selected, steps), selected.kind
    kind = "spans" if kind == "steps" else kind
    inside = select_steps(activities, kind, nesting.level(activities, kind, inner), inner, diagnostics)
    if len(selected.messages):  # A step inside has heard the messages of the whole run.
        holders = steps.select("run", inner=pl.int_range(pl.len()).cast(pl.String).cast(RUN))
        messages = holders.join(selected.messages, on="run", maintain_order="left_right")
        inside = replace(inside, messages=messages.select("role", "text", run="inner"))
    return check_steps(inside, inner, window, diagnostics, nesting)


def _without_edges(
    findings: pl.DataFrame, runs: pl.DataFrame, rules: Machine, window: Window, diagnostics: ReadDiagnostics
) -> pl.DataFrame:
    """What an export may have caused, by cutting a run at the input's start or end, is only counted."""
    if (edge := rules.trace.edge) is None or window.first is None or window.last is None:
        return findings
    is_near = {"start": pl.col("start") <= window.first + edge, "end": pl.col("end") >= window.last - edge}
    for name, check in RUN_CHECKS.items():
        if check.edge:
            cut = runs.filter(is_near[check.edge])["run"].cast(pl.String)
            excused = (findings["check"] == name) & findings["run"].is_in(cut.implode())
            diagnostics.skip(
                int(excused.sum()), name.replace("-", " "), "at the edge of the input, where an export cuts runs"
            )
            findings = findings.filter(~excused)
    return findings
