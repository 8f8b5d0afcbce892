"""Where a table is unsound. Each search gives a fault once, at its cause, however many states suffer from it."""

from collections.abc import Iterator
from typing import NamedTuple

from tracekit.checks.table_graph import START, Point, TableEdge, TableGraph
from tracekit.rules.document import Name
from tracekit.rules.graphs import components, search, way_to
from tracekit.rules.keys import Prerequisite
from tracekit.rules.patterns import is_pattern


class Shortcut(NamedTuple):
    state: Name
    prerequisite: Prerequisite
    path: list[str]


def cut_off(network: TableGraph) -> Iterator[list[str]]:
    """Each part that no run can get into: its first state, then the others that are lost with it."""
    rules = network.rules
    # A pattern is in use as soon as one state that it fits is.
    used = {name for state in network.states(network.reached) for name in rules.profile(state).names}
    points: list[Point] = [*rules.states, *(point for point in network.leaving if not isinstance(point, str))]
    lost = {point: network.after(point) for point in points if point not in network.reached and point not in used}
    told: set[Point] = set()
    for part in components(lost):
        if (states := network.states(part)) and states[0] not in told:
            behind = search(part, lambda here: (each for each in lost[here] if each in lost and each not in told))
            told.update(behind)
            yield list(dict.fromkeys([states[0], *network.states(behind)]))


def traps(network: TableGraph) -> Iterator[list[str]]:
    """Each set of states where a run is stuck for good. Those that only lead there are not at fault."""
    rules = network.rules
    if not rules.final:
        return  # A run may stop anywhere.
    endings: list[Point] = [state for state in rules.states if rules.profile(state).final or network.is_failure(state)]
    # A pattern may be meant only as short for the declared states that it fits, which are judged on their own.
    endings += [state for state in rules.states if is_pattern(state) and len(network.fitting[state]) > 1]
    free = search(endings, network.before)
    stuck = {point: network.after(point) for point in network.reached if point not in free}
    leads_on: set[Point] = set()
    for part in reversed(components(stuck)):
        states = network.states(part)
        if any(there in leads_on for here in part for there in stuck[here]):
            leads_on |= part
        elif states:
            leads_on |= part
            yield states


def endless_loops(network: TableGraph) -> Iterator[list[str]]:
    """A shortest way round each knot of states that a run may stay in for ever, with the first state at both ends."""
    limits = network.rules.keys.limits
    if limits.places.keys() - {"retries"}:
        return
    edges = {
        point: [edge for edge in network.leaving[point] if not _is_bounded(network, edge)] for point in network.reached
    }
    for part in components({point: [edge.target for edge in leaving] for point, leaving in edges.items()}):
        inner = {point: [edge for edge in edges[point] if edge.target in part] for point in part}
        # To roam inside a group is what a group is for, so a loop needs some other move.
        moves = (edge for state in network.states(part) for edge in inner[state] if edge.kind != "inside")
        if first := next(moves, None):
            targets = {point: [edge.target for edge in leaving] for point, leaving in inner.items()}
            way = way_to(first.source, search([first.target], targets.__getitem__))
            yield [point for point in (first.source, *way) if isinstance(point, str)]


def _is_bounded(network: TableGraph, edge: TableEdge) -> bool:
    rules = network.rules
    merged = rules.trace.repeats == "merge" and edge.source == edge.target
    if merged or (edge.move and edge.move.max is not None):
        return True
    if isinstance(edge.source, str) and network.is_failure(edge.source):
        # Going back from a failure state is a retry, and `max_visits` does not count those.
        return rules.keys.limits.retries is not None or bool(rules.profile(edge.source).strictest("max_retries"))
    entries = rules.profile(edge.target).entries.values() if isinstance(edge.target, str) else ()
    return any(entry.max_visits is not None for entry in entries)


def shortcuts(network: TableGraph) -> Iterator[Shortcut]:
    """For each state that has one, a shortest legal path to it on which a prerequisite does not succeed."""
    rules = network.rules
    needing: dict[frozenset[str], dict[str, tuple[Name, Prerequisite]]] = {}
    for name, entry in rules.having("requires"):
        for needed in entry.requires:
            groups = {
                group for each in needed.state for one in network.fitting[each] for group in rules.profile(one).groups
            }
            for state in network.fitting[name]:
                # Inside a group the table has no order, and `requires` is the way to ask for one.
                if groups.isdisjoint(rules.profile(state).groups):
                    needing.setdefault(frozenset(needed.state), {}).setdefault(state, (name, needed))
    told: set[str] = set()
    for wanted, goals in needing.items():
        for path in _paths_round(network, wanted, set(goals)):
            name, needed = goals[path[-1]]
            if name not in told:
                told.add(name)
                yield Shortcut(name, needed, path)


def _paths_round(network: TableGraph, wanted: frozenset[str], goals: set[Point]) -> Iterator[list[str]]:
    rules = network.rules

    def is_open(edge: TableEdge) -> bool:
        if edge.move and edge.move.max == 0:
            return False
        if not isinstance(edge.source, str):
            return True
        if (visits := rules.profile(edge.source).strictest("max_visits")) and visits[0] == 0:
            return False
        if not network.is_failure(edge.source) and (edge.kind == "on_error" or network.is_failure(edge.target)):
            return True  # The step may have failed, and then it meets no prerequisite.
        owed = [name for group in rules.owes(edge.source) for name in rules.owed(group)] if edge.kind == "move" else []
        return not any(rules.is_any(name, wanted) for name in (edge.source, *owed))

    # Backwards first: in a sound table that search ends at the prerequisite, which is seldom far.
    if START not in search(goals, lambda here: (edge.source for edge in network.entering[here] if is_open(edge))):
        return
    before = search(
        [START], lambda here: (edge.target for edge in network.leaving[here] if here not in goals and is_open(edge))
    )
    for goal in network.states(goals & before.keys()):
        yield [point for point in way_to(goal, before) if isinstance(point, str)]
