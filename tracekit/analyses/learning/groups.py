"""States that ran at the same time or in any order. A group allows much, so it needs strong evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from tracekit.analyses.learning.draft import LearntGroup, is_common, is_usual
from tracekit.analyses.learning.order import OVERLAPS_PREVIOUS, first_steps, precedes

_MIN_OVERLAP = 0.1
_MIN_EACH_WAY = 0.2
_MIN_RUNS_EACH_WAY = 5
_MIN_TOGETHER = 0.1
Pair = tuple[str, str]


def find_groups(
    steps: pl.LazyFrame, links: pl.LazyFrame, visits: Mapping[str, int], failures: Sequence[str], min_share: float
) -> dict[str, LearntGroup]:
    at_once = _overlapping(steps, visits, max(min_share, _MIN_OVERLAP))
    sets: list[set[str]] = []
    for pair in [*at_once, *_unordered(steps, max(min_share, _MIN_EACH_WAY))]:
        if set(pair).isdisjoint(failures):
            touched = [each for each in sets if not each.isdisjoint(pair)]
            sets = [*(each for each in sets if each not in touched), set(pair).union(*touched)]
    found: dict[str, LearntGroup] = {}
    for members in sorted(map(sorted, sets)):
        overlaps = any(first in members for first, _ in at_once)
        stem = "Parallel" if overlaps else "AnyOrder"
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(visits) * 2 + 2))
        name = next(name for name in names if name not in visits and name not in found)
        complete, total = _complete_visits(members, steps, links, failures)
        # It is an `all_of` if the visits that missed a member are as rare as a move that would be left out.
        found[name] = LearntGroup(members, overlaps, complete, total, is_usual(complete, total, min_share))
    return found


def _overlapping(steps: pl.LazyFrame, visits: Mapping[str, int], least: float) -> list[Pair]:
    """Each step is compared with the one before it, and with the earlier one that lasts longest."""
    reach = pl.col("t1").cum_max().over("run")
    longest = pl.when(pl.col("t1") == reach).then("state").forward_fill().shift()
    concurrent = steps.filter(OVERLAPS_PREVIOUS.any().over("run")).select(
        "state",
        previous=pl.when(OVERLAPS_PREVIOUS).then(pl.col("state").shift()),
        longest=pl.when(pl.col("step") > 1, pl.col("t0") < reach.shift()).then(longest),
    )
    counts = Counter[Pair]()
    for state, previous, lasting, number in concurrent.group_by(pl.all()).len().collect().rows():
        for other in {previous, lasting} - {None, state}:
            counts[min(state, other), max(state, other)] += number
    return [pair for pair, number in counts.items() if is_common(number, max(visits[each] for each in pair), least)]


def _unordered(steps: pl.LazyFrame, least: float) -> list[Pair]:
    """Pairs that follow each other both ways. Either must come first in some runs, which rules out a loop."""
    moves = steps.select("state", other="from").filter(pl.col("state") != pl.col("other")).unique()
    both_ways = moves.join(moves, left_on=["state", "other"], right_on=["other", "state"], how="semi").collect()
    if both_ways.is_empty():
        return []
    first = first_steps(steps).select("run", "state", "id")
    pairs = first.join(both_ways.lazy(), on="state").join(first, left_on=["run", "other"], right_on=["run", "state"])
    pairs = pairs.group_by("state", "other").agg((pl.col("id") < pl.col("id_right")).sum(), pl.len())
    orders, runs = pl.collect_all([pairs, first.group_by("state").len()])
    having = dict(runs.rows())
    return [
        (state, other)
        for state, other, ahead, together in orders.rows()
        if (rarer := min(ahead, together - ahead)) >= _MIN_RUNS_EACH_WAY
        and is_common(rarer, together, least)
        and is_common(together, max(having[state], having[other]), _MIN_TOGETHER)
    ]


def _complete_visits(
    members: Sequence[str], steps: pl.LazyFrame, links: pl.LazyFrame, failures: Sequence[str]
) -> tuple[int, ...]:
    """The visits to a group in which every member succeeded, and all that can be judged."""
    member = pl.col("state").is_in(members)
    after = links.join(steps.filter(member).select(source="id"), on="source").select("id", leaves=True).unique()
    rows = steps.join(after, on="id", how="left", maintain_order="left").filter(member | pl.col("leaves"))
    enters = member & ~(member.shift() & (pl.col("run") == pl.col("run").shift())).fill_null(False)
    rows = rows.with_columns(visit=enters.cum_sum())
    successors = rows.filter(~member, ~pl.col("state").is_in(failures))
    exits = successors.group_by("visit").agg(left=pl.col("t0").first(), successor=pl.col("id").first())
    in_time = pl.col("successor").is_null() | precedes("t1", "id", "left", "successor")
    visits = (
        rows.join(exits, on="visit", how="left")
        .group_by("visit")
        .agg(
            complete=pl.col("state").filter(member & pl.col("ok") & in_time).n_unique() == len(members),
            # A visit that ends the run with a failure or a pause need not be complete.
            judged=pl.col("successor").is_not_null().any() | (member & pl.col("ok")).get(pl.col("id").arg_max()),
        )
    )
    counted = visits.filter(pl.col("judged") | pl.col("complete")).select(pl.col("complete").sum(), pl.len())
    return counted.collect().row(0)
