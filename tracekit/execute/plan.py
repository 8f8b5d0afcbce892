"""Choices that depend on the whole input: the level, which duplicate source counts, and the first and last time."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from tracekit.batch.checked import Nest, Window
from tracekit.checks.registry import asks
from tracekit.facts.amounts import Silence
from tracekit.model import LEVELS
from tracekit.read.batches import Kind
from tracekit.rules.machine import Machine
from tracekit.steps.levels import NAME_PARTS, Survey, choose_level, scores

KINDS: tuple[Kind, ...] = ("spans", "events", "steps")


class InputSummary(NamedTuple):
    """What a part of the input shows."""

    surveys: Mapping[Kind, Survey]
    window: Window
    inner: Mapping[Nest, Survey]
    """What lies inside the steps is known only once they are checked."""


class Plan(NamedTuple):
    levels: Mapping[Kind, str]
    window: Window
    duplicate_sources: tuple[Kind, Kind] | None
    """A trace may carry transition events beside its spans. It is checked by the first kind, and not the second."""
    drops_all_duplicates: bool
    has_roles: bool
    inner: Mapping[Nest, str]

    def agrees_with(self, whole: "Plan") -> bool:
        """Whether a part that was checked by this plan comes out as it would by the whole input's."""
        same_levels = self.levels.items() <= whole.levels.items() and self.inner.items() <= whole.inner.items()
        same_roles = self.has_roles == whole.has_roles or self.levels.get("spans") != "spans"
        return same_levels and same_roles and self[1:4] == whole[1:4]


def needs_window(rules: Machine) -> bool:
    return asks(rules, Silence) or any(each.trace.edge is not None for each in rules.family)


def combined(parts: Iterable[InputSummary]) -> InputSummary:
    surveys: dict[Kind, Survey] = {}
    inner: dict[Nest, Survey] = {}
    times: list[int] = []
    for part in parts:
        times += [time for time in part.window if time is not None]
        for kind, survey in part.surveys.items():
            surveys.setdefault(kind, Survey()).add(survey)
        for nest, survey in part.inner.items():
            inner.setdefault(nest, Survey()).add(survey)
    for kind, survey in [*surveys.items(), *((nest.kind, survey) for nest, survey in inner.items())]:
        if kind == "events" and survey.states.keys() >= {"events", "nodes"}:  # For events they are one level.
            survey.add(Survey({"events": survey.states.pop("nodes")}))
    return InputSummary(
        {kind: _in_order(surveys[kind]) for kind in KINDS if kind in surveys},
        Window(min(times, default=None), max(times, default=None)),
        inner,
    )


def _in_order(survey: Survey) -> Survey:
    """As one part would list them: the levels in order of preference, and the states from the commonest."""
    states = {}
    for level in sorted(survey.states, key=lambda level: (level == "loop", (*LEVELS, NAME_PARTS, level).index(level))):
        counts = survey.states[level]
        states[level] = counts if level == "loop" else dict(sorted(counts.items(), key=lambda n: (-n[1], n[0])))
    return replace(survey, states=states)


def plan_for(seen: InputSummary, rules: Machine) -> Plan:
    levels = {kind: choose_level(survey, kind, rules) for kind, survey in seen.surveys.items()}
    has_roles = "spans" in levels and seen.surveys["spans"].has_roles
    inner = {
        nest: choose_level(survey, nest.kind, reduce(lambda outer, state: outer.inner[state], nest.states, rules))
        for nest, survey in seen.inner.items()
    }
    duplicates: tuple[Kind, Kind] | None = None
    drops_all = False
    if {"spans", "events"} <= levels.keys():
        in_spans, in_events = (scores(seen.surveys[kind], rules).get(levels[kind], 0) for kind in KINDS[:2])
        by_events = in_events > in_spans or (in_events == in_spans and levels["spans"] in ("spans", NAME_PARTS))
        duplicates = ("events", "spans") if by_events else ("spans", "events")
        drops_all = by_events and not in_spans and not rules.is_policy
    return Plan(levels, seen.window, duplicates, drops_all, has_roles, inner)
