"""Predecessors in runs whose steps overlap. They depend on the table, so each distinct shape of run is walked once."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial

import polars as pl

from tracekit.frames import Dtype, left_join, numbered_rows
from tracekit.rules.frontier import Arrival, Frontier, Predecessor
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind
from tracekit.steps.activities import NAME, in_time_order, place_in_run, run_code

_LINK: dict[str, Dtype] = {
    "from": pl.String,
    "from_failed": pl.Boolean,
    "last": pl.Boolean,
    "beside": pl.String,
    "others": pl.List(pl.String),
}
_Link = tuple[str | None, bool, bool, str | None, list[str] | None]


def walked(steps: pl.DataFrame, rules: Machine) -> tuple[pl.DataFrame, pl.DataFrame]:
    """By `position`: each step's link, and the further states that it succeeds."""
    kind, kinds = numbered_rows(steps.select("state", "failed", "cause"))
    steps = steps.select("run", "position", "t0", "t1", nth=place_in_run.cast(pl.Int64))
    # A shape is the run's beginnings and ends in order: a beginning by its kind, an end by its step, negated.
    order = in_time_order(steps)
    marks = pl.concat([kind.cast(pl.Int64), -steps["nth"] - 1]).alias("mark")[order]
    shapes = pl.DataFrame([steps["run"].to_physical()[order % len(steps)].set_sorted(), marks])
    shapes = shapes.group_by("run").agg("mark").group_by("mark").agg("run")

    @cache
    def follows(state: str, end: Predecessor | None, event: str | None = None) -> TransitionKind:
        return transition_kind(rules, end.state if end else None, bool(end and end.failed), state, event)

    known = [(Predecessor(state, failed), event) for state, failed, event in kinds.rows()]
    links = [link for shape in shapes["mark"].to_list() for link in _walk(shape, known, follows)]
    by_shape = pl.DataFrame(links, _LINK, orient="row").cast({"from": NAME, "beside": NAME})
    lengths = pl.col("mark").list.len() // 2
    firsts = shapes.select("run", first=lengths.cum_sum() - lengths).explode("run")
    first = left_join(steps.select(run_code), firsts, "run")["first"]
    found = by_shape[first + steps["nth"]].with_columns(steps["position"])
    others = found.select("position", pl.col("others").alias("from")).drop_nulls().explode("from").cast({"from": NAME})
    return found.select("position", "from", "from_failed", "last", "beside"), others


def _walk(
    shape: Sequence[int], kinds: Sequence[tuple[Predecessor, str | None]], follows: Callable[..., TransitionKind]
) -> list[_Link]:
    frontier = Frontier()
    steps: list[tuple[Predecessor, Arrival]] = []
    numbers: dict[int, int] = {}
    beside: dict[int, str] = {}
    running: Counter[str] = Counter()
    misplaced: dict[str, list[int]] = {}  # Illegal steps that are running, and that nothing explains yet.
    for mark in shape:
        if mark < 0:
            step, entry = steps[~mark]
            numbers[~mark] = frontier.end(entry, step)
            running[step.state] -= 1
            continue
        step, event = kinds[mark]
        entry = frontier.approach(partial(follows, step.state, event=event))
        frontier.begin(entry)
        for state in [state for state in misplaced if follows(state, Predecessor(step.state, False))]:
            beside |= {index: step.state for index in misplaced.pop(state) if index not in numbers}
        if not entry.transition_kind:
            awaited = (
                state for state, many in running.items() if many and follows(step.state, Predecessor(state, False))
            )
            if other := next(awaited, None):
                beside[len(steps)] = other
            else:
                misplaced.setdefault(step.state, []).append(len(steps))
        running[step.state] += 1
        steps.append((step, entry))
    links: list[_Link] = []
    for index, (step, entry) in enumerate(steps):
        source, failed = entry.source or (None, False)
        links.append((source, failed, frontier.is_last(step, numbers[index]), beside.get(index), _others(entry)))
    return links


def _others(entry: Arrival) -> list[str] | None:
    if len(entry.succeeds) < 2 or entry.source is None or not entry.transition_kind:
        return None
    return list({end.state for end in entry.succeeds} - {entry.source.state}) or None
