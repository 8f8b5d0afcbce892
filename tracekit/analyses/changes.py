"""What differs between two sets of runs, and which differences are statistically significant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tracekit.analyses.side_counts import MEASURES, SideCounts
from tracekit.analyses.significance import Proportion, Sample, detectable_rate, min_p, rate_rise, sample_rise
from tracekit.checks import failed_run, unfinished_run
from tracekit.wording import count

Verdict = Literal["worse", "better", "changed", "small", "noise", "too few", "not recorded"]
SIGNIFICANT: tuple[Verdict, ...] = ("worse", "better", "changed")

FALSE_ALARM_BUDGET = 0.025
"""The highest chance that any figure is called worse when nothing changed. The same holds for better."""
# Each family of tests has a fixed part of the budget, so that many states do not weaken the test of the failure rate.
_TOTALS, _PLACES, _STATES, _PATHS = (FALSE_ALARM_BUDGET * part for part in (0.45, 0.3, 0.15, 0.1))
MIN_RUNS = 30
_MARGIN = 1.1
_FLOORS = {"time_ms": 10.0, "retries": 0.0, "cost": 0.00001, "tokens": 1.0}
_OUTCOMES = {"failed": failed_run.CHECK.name, "unfinished": unfinished_run.CHECK.name}


@dataclass(frozen=True)
class RateChange:
    what: str
    """A check, an outcome, `any error`, `errors` (of a state), `visits` or `move`."""
    old: Proportion
    new: Proportion
    source: str | None = None
    state: str | None = None
    rules: str | None = None
    """Set only when there are several."""
    harmful: bool = True
    verdict: Verdict = "noise"
    p: float = 1.0

    @property
    def presence(self) -> Literal["new", "vanished"] | None:
        return None if bool(self.old.hits) == bool(self.new.hits) else "new" if self.new.hits else "vanished"

    @property
    def is_notable(self) -> bool:
        return bool(self.presence) or self.verdict in SIGNIFICANT


@dataclass(frozen=True)
class MeasureChange:
    state: str | None
    """None for the whole run."""
    measure: str
    old: Sample
    new: Sample
    verdict: Verdict = "not recorded"
    p: float = 1.0
    cut: float | None = None


class Changes(NamedTuple):
    old: SideCounts
    new: SideCounts
    rates: Sequence[RateChange]
    """Of outcomes, of findings, and of the states' errors."""
    visits: Sequence[RateChange]
    moves: Sequence[RateChange]
    measures: Sequence[MeasureChange]
    headline: RateChange
    detectable: float | None
    """The lowest new share at which `headline` would be worse."""

    @property
    def regressions(self) -> int:
        return sum(each.verdict == "worse" for family in (self.rates, self.measures) for each in family)

    @property
    def doubts(self) -> list[str]:
        """The reasons why a regression could go unnoticed, each with its fix."""
        doubts = []
        for name, side in (("OLD", self.old), ("NEW", self.new)):
            if side.runs < MIN_RUNS:
                doubts.append(f"{name} has only {count(side.runs, 'run')}; record {MIN_RUNS} at the very least")
            if side.unreadable:
                fix = "mend the file, or set `checks: {unreadable-record: warning}` in the rules"
                doubts.append(f"{name} has {count(side.unreadable, 'record')} that could not be read; {fix}")
            if side.incomplete:
                doubts.append(f"{name} is incomplete input; `tracekit lint` says what is missing")
        if not self.old.visits.keys() & self.new.visits.keys():
            doubts.append("OLD and NEW have no state in common; check both paths, or map names with --rename")
        return doubts

    @property
    def verdict(self) -> str:
        return "regression" if self.regressions else "cannot tell" if self.doubts else "no regression"


def compare(old: SideCounts, new: SideCounts) -> Changes:
    states = list(dict.fromkeys([*new.visits, *old.visits]))
    shared = [state for state in states if old.visits[state] and new.visits[state]]

    def of_runs(what: str, before: int, after: int, source: str | None, state: str | None) -> RateChange:
        return RateChange(what, Proportion(before, old.runs), Proportion(after, new.runs), source, state, harmful=False)

    visits = [of_runs("visits", old.visits[state], new.visits[state], None, state) for state in states]
    order = {state: number for number, state in enumerate([None, *states])}
    pairs = sorted(old.moves | new.moves, key=lambda pair: [order[state] for state in pair])
    moves = [of_runs("move", old.moves[pair], new.moves[pair], *pair) for pair in pairs]
    paths, _ = _with_verdicts([*visits, *moves], _PATHS)

    errors = [
        RateChange("errors", old.error_rate(state), new.error_rate(state), state=state)
        for state in shared
        if old.errors[state] or new.errors[state]
    ]
    totals, level = _with_verdicts(list(_total_rates(old, new)), _TOTALS)
    in_states = [change for change in _finding_rates(old, new, by_place=True) if change.state is not None]
    places, _ = _with_verdicts([*in_states, *errors], _PLACES)
    rates, headline = _without_duplicates(totals, places), totals[0]
    visits, moves = paths[: len(visits)], paths[len(visits) :]
    detectable = detectable_rate(headline.old, headline.new.runs, level)
    return Changes(old, new, rates, visits, moves, _measures(old, new, shared), headline, detectable)


def _total_rates(old: SideCounts, new: SideCounts) -> Iterator[RateChange]:
    for name, before in old.findings.items():
        after, rules = new.findings[name], name if len(old.findings) > 1 else None
        rates = Proportion(before.with_errors, before.runs), Proportion(after.with_errors, after.runs)
        yield RateChange("any error", *rates, rules=rules)
    for outcome in _OUTCOMES:
        if outcome == "failed" or old.outcomes[outcome] or new.outcomes[outcome]:
            rates = Proportion(old.outcomes[outcome], old.runs), Proportion(new.outcomes[outcome], new.runs)
            yield RateChange(outcome, *rates)
    for change in _finding_rates(old, new, by_place=False):
        if change.what not in _OUTCOMES.values() or change.rules:  # Otherwise it repeats an outcome.
            yield change


def _finding_rates(old: SideCounts, new: SideCounts, *, by_place: bool) -> Iterator[RateChange]:
    for name, before in old.findings.items():
        after, rules = new.findings[name], name if len(old.findings) > 1 else None
        first, second = (side.by_place if by_place else side.by_check for side in (before, after))
        for kind in sorted(first | second, key=lambda kind: [part or "" for part in kind]):
            check, severity, source, state = kind
            rates = Proportion(first[kind], before.runs), Proportion(second[kind], after.runs)
            yield RateChange(check, *rates, source, state, rules, harmful=severity == "error")


def _without_duplicates(totals: Sequence[RateChange], places: Sequence[RateChange]) -> list[RateChange]:
    """A check that fires in only one place gets one row, named for that place, with the stronger of its two tests."""
    rest, rows = list(places), []
    for whole in totals:
        own = [each for each in rest if (each.what, each.rules) == (whole.what, whole.rules)]
        rest = [each for each in rest if (each.what, each.rules) != (whole.what, whole.rules)]
        if len(own) == 1 and (own[0].old, own[0].new) == (whole.old, whole.new):
            rows.append(own[0] if own[0].verdict in SIGNIFICANT else replace(own[0], verdict=whole.verdict, p=whole.p))
        else:
            rows += [whole, *own]
    return rows + rest


def _with_verdicts(changes: Sequence[RateChange], budget: float) -> tuple[list[RateChange], float]:
    """The changes with their verdicts, and the level that each was tested at."""
    # Tarone's correction: a test with too few hits to become significant uses none of the budget.
    least = [min_p(change.old, change.new) for change in changes]
    ranked = [*sorted(least), 1.0, 1.0]
    level = next(budget / tests for tests in range(1, len(ranked)) if ranked[tests] > budget / tests)
    judged = []
    for change in changes:
        rise, fall = rate_rise(change.old, change.new), rate_rise(change.new, change.old)
        verdict = _not_significant(change.old.runs, change.new.runs)
        if min(rise, fall) <= level:
            verdict = "changed" if not change.harmful else "worse" if rise < fall else "better"
        judged.append(replace(change, verdict=verdict, p=min(rise, fall)))
    return judged, level


def _measures(old: SideCounts, new: SideCounts, states: Sequence[str]) -> list[MeasureChange]:
    keys = [(state, measure) for state in (None, *states) for measure in MEASURES]
    changes = [MeasureChange(*key, old.samples.get(key, Sample()), new.samples.get(key, Sample())) for key in keys]
    changes = [change for change in changes if any(change.old.values) or any(change.new.values)]
    return [
        _with_measure_verdict(each, _STATES / len(changes)) if each.old.runs and each.new.runs else each
        for each in changes
    ]


def _with_measure_verdict(change: MeasureChange, level: float) -> MeasureChange:
    """Tests for a change larger than the margin. An estimate alone could pass the margin through noise in a tail."""
    old, new, floor = change.old, change.new, _FLOORS[change.measure]
    without_margin = min(p for p, _ in (sample_rise(old, new), sample_rise(new, old)))
    sides: list[tuple[Verdict, Sample, Sample]] = [("worse", old, new), ("better", new, old)]
    for verdict, low, high in sides:
        p, cut = sample_rise(low.raised(_MARGIN, floor), high, _MARGIN)
        if p <= level and without_margin <= level:
            return replace(change, verdict=verdict, p=p, cut=cut)
    verdict = "small" if without_margin <= level else _not_significant(old.runs, new.runs)
    return replace(change, verdict=verdict, p=without_margin)


def _not_significant(old_runs: int, new_runs: int) -> Verdict:
    return "too few" if min(old_runs, new_runs) < MIN_RUNS else "noise"
