"""A comparison in words and rows, for text, Markdown and the diagram to share."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from tracekit.analyses.changes import SIGNIFICANT, Changes, MeasureChange, RateChange
from tracekit.analyses.significance import Proportion, Sample
from tracekit.wording import clipped, count, duration, money, percent

_MAX_ROWS = 40
_RATES = {"any error": "any error finding", "failed": "outcome failed", "unfinished": "outcome unfinished"}
_MEASURES = {"time_ms": "median time", "retries": "mean retries", "cost": "mean cost", "tokens": "mean tokens"}
_Change = TypeVar("_Change", RateChange, MeasureChange)


class DiffSection(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int]
    """The columns that hold words."""
    left_out: int


def title(changes: Changes) -> str:
    levels = " and ".join(dict.fromkeys([changes.old.level, changes.new.level]))
    return f"{count(changes.old.runs, 'old run')} and {count(changes.new.runs, 'new run')}, at level {levels}"


def conclusion(changes: Changes) -> list[str]:
    """The verdict, and then what limits it."""
    doubts = [f"{doubt}." for doubt in changes.doubts]
    if number := changes.regressions:
        return [f"Regression: {count(number, 'figure is', 'figures are')} worse by more than luck explains.", *doubts]
    if doubts:
        return ["Cannot tell whether there is a regression.", *doubts]
    lines = ["No regression found."]
    if changes.detectable is not None:
        rise = f"{percent(changes.headline.old.share)} to {percent(changes.detectable)}"
        lines.append(f"With this many runs, `{_name(changes.headline)}` would have to rise from {rise} to count.")
    if not changes.old.findings and any(move.verdict in SIGNIFICANT for move in changes.moves):
        lines.append("Moves changed, but without rules none is illegal; pass --rules to judge them.")
    return lines


def sections(changes: Changes) -> list[DiffSection]:
    paths = [each for each in (*changes.visits, *changes.moves) if each.is_notable]
    found = [_rates("runs with", changes.rates), _rates("runs that take", paths), _measures(changes.measures)]
    return [section for section in found if section.rows]


def verdict_words(change: RateChange) -> str:
    verdict = change.verdict.replace("worse", "WORSE")
    return f"{change.presence}, {'real' if verdict == 'changed' else verdict}" if change.presence else verdict


def measure_words(change: MeasureChange) -> tuple[str, str, str]:
    return _MEASURES[change.measure], _typical(change.measure, change.old), _typical(change.measure, change.new)


def _rates(head: str, changes: Sequence[RateChange]) -> DiffSection:
    rows = [[_name(each), _rate(each.old), _rate(each.new), verdict_words(each)] for each in _most_important(changes)]
    return DiffSection([head, "old", "new", "verdict"], rows, (0, 3), len(changes) - len(rows))


def _measures(changes: Sequence[MeasureChange]) -> DiffSection:
    rows = []
    for each in _most_important(changes):
        state = "(whole run)" if each.state is None else clipped(each.state)
        rows.append([state, *measure_words(each), each.verdict.replace("worse", "WORSE"), _evidence(each)])
    heads = ["state", "per run", "old", "new", "verdict", "share of runs"]
    return DiffSection(heads, rows, (0, 1, 4, 5), len(changes) - len(rows))


def _most_important(changes: Sequence[_Change]) -> list[_Change]:
    """In their own order. Of too many, regressions are kept first, then other significant ones."""
    ranked = sorted(
        range(len(changes)), key=lambda at: (changes[at].verdict != "worse", changes[at].verdict not in SIGNIFICANT)
    )
    return [changes[at] for at in sorted(ranked[:_MAX_ROWS])]


def _name(change: RateChange) -> str:
    source, state = clipped(change.source or "(start)"), clipped(change.state or "")
    if change.what in ("move", "visits"):
        return f"{source} -> {state}" if change.what == "move" else state
    if change.what == "errors":
        return f"a failed {state}, of its visitors"
    place = f": {source} -> {state}" if change.source is not None else f": {state}" if state else ""
    remarks = [*([change.rules] if change.rules else []), *([] if change.harmful else ["warning"])]
    return _RATES.get(change.what, change.what) + place + (f" ({', '.join(remarks)})" if remarks else "")


def _rate(rate: Proportion) -> str:
    return f"{percent(rate.share)} ({rate.hits:,})"


def _typical(measure: str, sample: Sample) -> str:
    if not sample.runs:
        return "-"
    if measure == "retries":
        return f"{sample.total / sample.runs:,.3f}"
    return _amount(measure, sample.quantile(0.5) if measure == "time_ms" else sample.total / sample.runs)


def _amount(measure: str, value: float) -> str:
    if measure == "cost":
        return f"${value:.6f}" if 0 < value < 0.001 else money(value)
    return duration(value) if measure == "time_ms" else f"{int(value):,}"


def _evidence(change: MeasureChange) -> str:
    """The shares that the verdict is based on. A tail can grow while the typical value does not change."""
    if change.cut is None:
        return ""
    old, new = (percent(side.over(change.cut).share) for side in (change.old, change.new))
    return f"over {_amount(change.measure, change.cut)}: {old} -> {new}"
