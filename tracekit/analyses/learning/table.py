"""From the moves of runs to a table in which every state can be reached, and can reach an ending."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from tracekit.analyses.learning.draft import Flow, LearntGroup, LearntMove, LearntState, is_common
from tracekit.analyses.learning.groups import find_groups
from tracekit.analyses.learning.order import links
from tracekit.rules.graphs import search


class CountedMove(NamedTuple):
    source: str | None
    """None at the start of a run."""
    target: str | None
    """None at its end."""
    on_error: bool = False


def learn_table(
    steps: pl.LazyFrame, overlapping: bool, visits: Mapping[str, int], failures: Sequence[str], min_share: float
) -> Flow:
    linked = links(steps, overlapping)
    groups = find_groups(steps, linked, visits, failures, min_share)
    edges, stops = _count_moves(steps, linked, groups, failures)
    totals = Counter[str | None]()
    for edge, count in edges.items():
        totals[edge.source] += count
    kept = {edge: "" for edge, count in edges.items() if is_common(count, totals[edge.source], min_share)}
    for edge, count in edges.items():
        if edge.target is None and edge not in kept and is_common(count, totals[None], min_share):
            kept[edge] = "kept, since many runs end here"
    if not any(edge.source is None for edge in kept):
        kept[next(edge for edge in edges if edge.source is None)] = "kept, as the commonest start"
    while added := _edge_to_ending(edges, kept, stops, failures):
        kept[added] = "kept, as the way to an ending" if added in edges else "runs only failed or paused here"
        edges.setdefault(added, 0)
    reached = _reached(kept)

    moves: dict[tuple[str | None, bool], list[LearntMove]] = defaultdict(list)
    final: list[LearntMove] = []
    for edge, count in edges.items():
        is_kept = edge in kept and (edge.source is None or edge.source in reached)
        name = edge.source if edge.target is None else edge.target
        move = LearntMove(name or "", count, totals[edge.source], is_kept, kept[edge] if is_kept else "")
        (final if edge.target is None else moves[edge.source, edge.on_error]).append(move)
    states = [
        LearntState(
            name,
            groups[name].visits if name in groups else visits[name],
            kept=name in reached,
            moves=moves[name, False],
            on_error=moves[name, True],
            group=groups.get(name),
        )
        for name in dict.fromkeys([*_flow_order([edge for edge in edges if edge in kept]), *_flow_order(edges)])
    ]
    return Flow(states, moves[None, False], final)


def _edge_to_ending(
    edges: Mapping[CountedMove, int], kept: Mapping[CountedMove, str], stops: set[str], failures: Sequence[str]
) -> CountedMove | None:
    """One more edge for states that lead to no ending, such as the rare exit of a long loop. The commonest is first."""
    reached, can_end = _reached(kept) - set(failures), _leading_to([None], edges)
    stuck, trapped = reached - _leading_to([None], kept), reached - _leading_to([None, *failures], kept)
    exits = [edge for edge in edges if edge not in kept and edge.source in stuck]
    good = (edge for edge in exits if edge.target is None or (edge.target in can_end and edge.target not in stuck))
    other = (edge for edge in exits if edge.source in trapped and edge.target not in trapped)
    if found := next(good, None) or next(other, None):
        return found
    # The state that is furthest on, so that those before it need not be final too.
    last = [name for name in _flow_order(kept) if name in trapped and name in stops][-1:]
    return CountedMove(last[0], None) if last else None


def _reached(edges: Iterable[CountedMove]) -> set[str]:
    return _closure([None], ((edge.source, edge.target) for edge in edges))


def _leading_to(goals: list[str | None], edges: Iterable[CountedMove]) -> set[str]:
    return _closure(goals, ((edge.target, edge.source) for edge in edges))


def _closure(roots: list[str | None], pairs: Iterable[tuple[str | None, str | None]]) -> set[str]:
    after: dict[str | None, list[str | None]] = defaultdict(list)
    for here, there in pairs:
        if there is not None:
            after[here].append(there)
    return {name for name in search(roots, after.__getitem__) if name is not None}


def _flow_order(edges: Iterable[CountedMove]) -> list[str]:
    """Each state after those that lead to it, loops aside. Of two branches, that of the earlier edge is first."""
    after: dict[str | None, list[str]] = defaultdict(list)
    for edge in edges:
        if edge.target is not None:
            after[edge.source].append(edge.target)
    # The commonest move is searched first, so that a rare move backwards cannot reverse the main path.
    finished: list[str] = []
    path: list[str | None] = [None]
    waiting = {name: iter(targets) for name, targets in after.items()}
    found: dict[str, None] = {}
    while path:
        target = next((each for each in waiting.get(path[-1], ()) if each not in found), None)
        if target is not None:
            found[target] = None
            path.append(target)
        elif (done := path.pop()) is not None:
            finished.append(done)
    rank = {name: number for number, name in enumerate(finished)}
    onward = {name: [each for each in after[name] if rank[each] < rank[name]] for name in found}
    in_degree = Counter(target for targets in onward.values() for target in targets)
    order = []
    while found:
        order.append(name := next(each for each in found if not in_degree[each]))
        del found[name]
        in_degree.subtract(onward[name])
    return order


def _count_moves(
    steps: pl.LazyFrame, linked: pl.LazyFrame, groups: Mapping[str, LearntGroup], failures: Sequence[str]
) -> tuple[dict[CountedMove, int], set[str]]:
    """The moves, the commonest first, and the states where runs ended, whether well or not.

    A group stands for its members. A fork or a join is one move, however many branches it has.
    """
    owners = {member: name for name, group in groups.items() for member in group.members}
    target, origin = pl.col("target"), pl.col("origin")
    steps = steps.with_columns(
        target=pl.col("state").cast(pl.String).replace(owners), recorded=pl.col("from").cast(pl.String).replace(owners)
    )
    pairs = linked.join(steps.select("id", "target"), on="id").join(
        steps.select(source="id", origin="target", failed="failed"), on="source"
    )
    # Where events were lost, use the `from` that the step itself recorded.
    gaps = steps.drop_nulls("recorded").join(pairs, left_on=["id", "recorded"], right_on=["id", "origin"], how="anti")
    pairs = pl.concat([pairs, gaps.select("id", source="id", target="target", origin="recorded", failed=False)])
    needs_no_move = (target == origin) & (pl.col("failed") | target.is_in(list(groups)))
    on_error = pl.col("failed") & ~origin.is_in([*groups, *failures]) & ~target.is_in(failures)
    moves = pairs.filter(~needs_no_move).group_by(origin, target, on_error)
    starts = steps.join(linked, on="id", how="anti")
    lasts = steps.join(linked, left_on="id", right_on="source", how="anti")
    runs = pl.col("run").n_unique()
    queries = [
        moves.agg(count=pl.min_horizontal(pl.col("id").n_unique(), pl.col("source").n_unique())),
        *(rows.group_by(target).agg(runs) for rows in (starts, lasts.filter("ok", ~target.is_in(failures)), lasts)),
    ]
    moved, started, ended, stopped = (sorted(frame.rows()) for frame in pl.collect_all(queries))
    edges = {CountedMove(None, name): count for name, count in started}
    edges |= {CountedMove(source, to, failed): count for source, to, failed, count in moved}
    edges |= {CountedMove(name, None): count for name, count in ended}
    return dict(sorted(edges.items(), key=lambda each: -each[1])), {name for name, _ in stopped}
