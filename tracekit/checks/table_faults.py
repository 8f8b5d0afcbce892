"""Where a table is unsound. Each search gives a fault once, at its cause, however many states suffer from it."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks import limits, max_retries, max_visits, requires
from tracekit.checks.requires import Prerequisite
from tracekit.checks.table_graph import START, Point, TableEdge, TableGraph
from tracekit.rules.graphs import components, search, way_to
from tracekit.rules.patterns import is_pattern


class Shortcut(NamedTuple):
    state: str
    prerequisite: Prerequisite
    path: list[str]


def cut_off(graph: TableGraph) -> Iterator[list[str]]:
    """Each part that no run can get into: its first state, then the others that are lost with it."""
    rules = graph.rules
    # A pattern is in use as soon as one state that it fits is.
    used = {name for state in graph.states(graph.reached) for name in rules.profile(state).names}
    points: list[Point] = [*rules.states, *(point for point in graph.leaving if not isinstance(point, str))]
    lost = {point: graph.after(point) for point in points if point not in graph.reached and point not in used}
    reported: set[Point] = set()
    for part in components(lost):
        if (states := graph.states(part)) and states[0] not in reported:
            behind = search(part, lambda here: (each for each in lost[here] if each in lost and each not in reported))
            reported.update(behind)
            yield list(dict.fromkeys([states[0], *graph.states(behind)]))


def traps(graph: TableGraph) -> Iterator[list[str]]:
    """Each set of states where a run is stuck for good. Those that only lead there are not at fault."""
    rules = graph.rules
    if not rules.final:
        return  # A run may stop anywhere.
    endings: list[Point] = [state for state in rules.states if rules.profile(state).final or graph.is_failure(state)]
    # A pattern may be meant only as short for the declared states that it fits, which are judged on their own.
    endings += [state for state in rules.states if is_pattern(state) and len(graph.fitting[state]) > 1]
    free = search(endings, graph.before)
    stuck = {point: graph.after(point) for point in graph.reached if point not in free}
    leads_on: set[Point] = set()
    for part in reversed(components(stuck)):
        states = graph.states(part)
        if any(there in leads_on for here in part for there in stuck[here]):
            leads_on |= part
        elif states:
            leads_on |= part
            yield states


def endless_loops(graph: TableGraph) -> Iterator[list[str]]:
    """A shortest way round each set of states that a run may stay in for ever, with the first state at both ends."""
    if graph.rules.keys.limits.places.keys() - {limits.RETRIES.name}:
        return
    edges = {point: [edge for edge in graph.leaving[point] if not _is_bounded(graph, edge)] for point in graph.reached}
    for part in components({point: [edge.target for edge in leaving] for point, leaving in edges.items()}):
        inner = {point: [edge for edge in edges[point] if edge.target in part] for point in part}
        # To roam inside a group is what a group is for, so a loop needs some other move.
        moves = (edge for state in graph.states(part) for edge in inner[state] if edge.kind != "inside")
        if first := next(moves, None):
            targets = {point: [edge.target for edge in leaving] for point, leaving in inner.items()}
            way = way_to(first.source, search([first.target], targets.__getitem__))
            yield [point for point in (first.source, *way) if isinstance(point, str)]


def _is_bounded(graph: TableGraph, edge: TableEdge) -> bool:
    rules = graph.rules
    merged = rules.trace.repeats == "merge" and edge.source == edge.target
    if merged or (edge.move and edge.move.max is not None):
        return True
    if isinstance(edge.source, str) and graph.is_failure(edge.source):
        # Going back from a failure state is a retry, and `max_visits` does not count those.
        in_run = rules.keys.limits.get(limits.RETRIES)
        return in_run is not None or bool(rules.profile(edge.source).strictest(max_retries.KEY))
    entries = rules.profile(edge.target).entries.values() if isinstance(edge.target, str) else ()
    return any(entry.get(max_visits.KEY) is not None for entry in entries)


def shortcuts(graph: TableGraph) -> Iterator[Shortcut]:
    """For each state that has one, a shortest legal path to it on which a prerequisite does not succeed."""
    rules = graph.rules
    needing: dict[frozenset[str], dict[str, tuple[str, Prerequisite]]] = {}
    for name, _, needs in rules.having(requires.KEY):
        for needed in needs:
            groups = {
                group for each in needed.state for one in graph.fitting[each] for group in rules.profile(one).groups
            }
            for state in graph.fitting[name]:
                # Inside a group the table has no order, and `requires` is the way to ask for one.
                if groups.isdisjoint(rules.profile(state).groups):
                    needing.setdefault(frozenset(needed.state), {}).setdefault(state, (name, needed))
    reported: set[str] = set()
    for wanted, goals in needing.items():
        for path in _paths_round(graph, wanted, set(goals)):
            name, needed = goals[path[-1]]
            if name not in reported:
                reported.add(name)
                yield Shortcut(name, needed, path)


def _paths_round(graph: TableGraph, wanted: frozenset[str], goals: set[Point]) -> Iterator[list[str]]:
    rules = graph.rules

    def is_open(edge: TableEdge) -> bool:
        if edge.move and edge.move.max == 0:
            return False
        if not isinstance(edge.source, str):
            return True
        if (entry := rules.profile(edge.source).strictest(max_visits.KEY)) and entry.get(max_visits.KEY) == 0:
            return False
        if not graph.is_failure(edge.source) and (edge.kind == "on_error" or graph.is_failure(edge.target)):
            return True  # The step may have failed, and then it meets no prerequisite.
        owed = [name for group in rules.owes(edge.source) for name in rules.owed(group)] if edge.kind == "move" else []
        return not any(rules.is_any(name, wanted) for name in (edge.source, *owed))

    # Backwards first: in a sound table that search ends at the prerequisite, which is seldom far.
    if START not in search(goals, lambda here: (edge.source for edge in graph.entering[here] if is_open(edge))):
        return
    before = search(
        [START], lambda here: (edge.target for edge in graph.leaving[here] if here not in goals and is_open(edge))
    )
    for goal in graph.states(goals & before.keys()):
        yield [point for point in way_to(goal, before) if isinstance(point, str)]
