"""States that ran at the same time or in any order. A group allows much, so it takes evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from tracekit.analyses.learning.draft import LearntGroup, is_common
from tracekit.analyses.learning.order import BEGINS_EARLY, firsts, precedes

_LEAST_OVERLAP = 0.1
_LEAST_EACH_WAY = 0.2
_LEAST_RUNS_EACH_WAY = 5
_LEAST_TOGETHER = 0.1
Pair = tuple[str, str]


def find_groups(
    steps: pl.LazyFrame, links: pl.LazyFrame, visits: Mapping[str, int], failures: Sequence[str], min_share: float
) -> dict[str, LearntGroup]:
    at_once = _overlapping(steps, visits, max(min_share, _LEAST_OVERLAP))
    sets: list[set[str]] = []
    for pair in [*at_once, *_unordered(steps, max(min_share, _LEAST_EACH_WAY))]:
        if set(pair).isdisjoint(failures):
            touched = [each for each in sets if not each.isdisjoint(pair)]
            sets = [*(each for each in sets if each not in touched), set(pair).union(*touched)]
    found: dict[str, LearntGroup] = {}
    for members in sorted(map(sorted, sets)):
        group = LearntGroup(tuple(members), overlaps=any(first in members for first, _ in at_once))
        stem = "Parallel" if group.overlaps else "AnyOrder"
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(visits) * 2 + 2))
        name = next(name for name in names if name not in visits and name not in found)
        found[name] = _with_stays(group, steps, links, failures, min_share)
    return found


def _overlapping(steps: pl.LazyFrame, visits: Mapping[str, int], least: float) -> list[Pair]:
    """Each step is compared with the one before it, and with the earlier one that lasts longest."""
    reach = pl.col("t1").cum_max().over("run")
    longest = pl.when(pl.col("t1") == reach).then("state").forward_fill().shift()
    beside = steps.filter(BEGINS_EARLY.any().over("run")).select(
        "state",
        previous=pl.when(BEGINS_EARLY).then(pl.col("state").shift()),
        longest=pl.when(pl.col("step") > 1, pl.col("t0") < reach.shift()).then(longest),
    )
    counts = Counter[Pair]()
    for state, previous, lasting, number in beside.group_by(pl.all()).len().collect().rows():
        for other in {previous, lasting} - {None, state}:
            counts[min(state, other), max(state, other)] += number
    return [pair for pair, number in counts.items() if is_common(number, max(visits[each] for each in pair), least)]


def _unordered(steps: pl.LazyFrame, least: float) -> list[Pair]:
    """Pairs that follow each other both ways, and where either may be first in a run, which is not so in a loop."""
    moves = steps.select("state", other="from").filter(pl.col("state") != pl.col("other")).unique()
    both_ways = moves.join(moves, left_on=["state", "other"], right_on=["other", "state"], how="semi").collect()
    if both_ways.is_empty():
        return []
    first = firsts(steps).select("run", "state", "id")
    pairs = first.join(both_ways.lazy(), on="state").join(first, left_on=["run", "other"], right_on=["run", "state"])
    pairs = pairs.group_by("state", "other").agg((pl.col("id") < pl.col("id_right")).sum(), pl.len())
    orders, runs = pl.collect_all([pairs, first.group_by("state").len()])
    having = dict(runs.rows())
    return [
        (state, other)
        for state, other, ahead, together in orders.rows()
        if (rarer := min(ahead, together - ahead)) >= _LEAST_RUNS_EACH_WAY
        and is_common(rarer, together, least)
        and is_common(together, max(having[state], having[other]), _LEAST_TOGETHER)
    ]


def _with_stays(
    group: LearntGroup, steps: pl.LazyFrame, links: pl.LazyFrame, failures: Sequence[str], min_share: float
) -> LearntGroup:
    """It is an `all_of` if the stays that missed a member are as rare as a move that would be left out."""
    member = pl.col("state").is_in(group.members)
    after = links.join(steps.filter(member).select(source="id"), on="source").select("id", leaves=True).unique()
    rows = steps.join(after, on="id", how="left", maintain_order="left").filter(member | pl.col("leaves"))
    enters = member & ~(member.shift() & (pl.col("run") == pl.col("run").shift())).fill_null(False)
    rows = rows.with_columns(stay=enters.cum_sum())
    leavers = rows.filter(~member, ~pl.col("state").is_in(failures))
    exits = leavers.group_by("stay").agg(left=pl.col("t0").first(), leaver=pl.col("id").first())
    in_time = pl.col("leaver").is_null() | precedes("t1", "id", "left", "leaver")
    stays = (
        rows.join(exits, on="stay", how="left")
        .group_by("stay")
        .agg(
            complete=pl.col("state").filter(member & pl.col("ok") & in_time).n_unique() == len(group.members),
            # A stay that ends the run with a failure or a pause owes nothing.
            judged=pl.col("leaver").is_not_null().any() | (member & pl.col("ok")).get(pl.col("id").arg_max()),
        )
    )
    counted = stays.filter(pl.col("judged") | pl.col("complete")).select(pl.col("complete").sum(), pl.len())
    complete, total = counted.collect().row(0)
    needs_all = complete * 2 > total and not is_common(total - complete, total, min_share)
    return replace(group, complete=complete, stays=total, needs_all=needs_all)
