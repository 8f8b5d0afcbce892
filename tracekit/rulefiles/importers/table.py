"""From a graph to an ordinary rule document, whose places are the lines of the drawing."""

from collections import Counter
from collections.abc import Iterable, Mapping

from tracekit.model import Place
from tracekit.rulefiles.importers.flat import FlatGraph
from tracekit.rulefiles.importers.forks import group_forks
from tracekit.rulefiles.importers.graph import END, ROOT, START, Edge, Graph, reach
from tracekit.rules.document import Name, Node, from_python
from tracekit.rules.keys import ANYWHERE
from tracekit.rules.machine import FAILURE_NAMES


def document(graph: Graph) -> tuple[Node, list[str]]:
    graph.problems.raise_any()
    graph.terminal("start", graph.place)
    flat = FlatGraph(graph)
    group_forks(flat)
    steps = [key for key in flat.edges if flat.is_step(key)]
    moves = {key: _moves(flat, key) for key in [START, *steps]}
    if not any(edge.target != END for edge in moves[START]):
        graph.problems.add(graph.place, "no state to start from; draw the states, and an arrow to the first one")
        graph.problems.raise_any()
    names, rename = _names(flat)

    def listed(keys: Iterable[str]) -> Node:
        places = {names.get(key, key): graph.vertices.get(key, graph.vertices[ROOT]).place for key in keys}
        return Node([Node(name, place) for name, place in places.items()], graph.place)

    rows: dict[Name, dict[tuple[str, str | None], Place]] = {}
    states: dict[Name, dict[str, Node]] = {}
    for key in steps:
        edges = [edge for edge in moves[key] if edge.target != END]
        name = Name(names[key], edges[0].place if edges else graph.vertices[key].place)
        row = rows.setdefault(name, {})
        for edge in edges:
            row.setdefault((names[edge.target], edge.on), edge.place)
        if recoveries := [edge.target for edge in edges if edge.on_error] + graph.recoveries.get(key, []):
            states.setdefault(name, {})["on_error"] = listed(recoveries)
    for key, (kind, members) in [*flat.groups.items(), *graph.groups.items()]:
        states.setdefault(Name(names[key], graph.vertices[key].place), {})[kind] = listed(members)

    keys = {
        "initial": listed(edge.target for edge in moves[START] if edge.target != END),
        "transitions": Node({name: _row(row, name.place) for name, row in rows.items()}, graph.place),
        "states": Node({name: _mapping(entry, name.place) for name, entry in states.items()}, graph.place),
    }
    endings = [key for key in steps if any(edge.target == END for edge in moves[key])]
    failures = [key for key in steps if {names[key].lower(), graph.vertices[key].label.lower()} & {*FAILURE_NAMES}]
    if not endings and graph.sinks_are_final and flat.groups:
        grouped = {member for _, members in flat.groups.values() for member in members}
        endings = [key for key in steps if not moves[key] and key not in grouped]
    if endings or flat.groups or not graph.sinks_are_final:
        keys["final"] = listed(key for key in endings if key not in failures)
    if failures:
        keys["failure"] = listed(failures)
    ignore = [name for name in dict.fromkeys(graph.ignore) if name not in rows and name not in rename]
    trace = {key: value for key, value in {"rename": rename, "ignore": ignore}.items() if value}
    for key, value in {"name": graph.name, "trace": trace, "checks": graph.checks}.items():
        if value:
            keys[key] = from_python(value, graph.place)
    return _mapping(keys, graph.place), graph.notes


def _moves(flat: FlatGraph, source: str) -> list[Edge]:
    """The edges of a state, followed through choices and through states that may be left at once."""

    def onward(key: str) -> list[str]:
        return [edge.target for edge in flat.edges.get(key, ()) if edge.instant or not flat.is_step(key)]

    return [
        edge._replace(target=key)
        for edge in flat.edges[source]
        for key in reach([edge.target], onward)
        if key == END or flat.is_step(key)
    ]


def _names(flat: FlatGraph) -> tuple[dict[str, str], dict[str, str]]:
    """The name of each state, and the state for each other name that a step may have."""
    graph = flat.graph
    names = {key: key or graph.name or "machine" for key in flat.groups}
    labels = {key: graph.vertices[key].label or key for key in flat.edges if flat.is_step(key) and key not in names}
    if graph.anywhere in labels:
        del labels[graph.anywhere]
        names[graph.anywhere] = ANYWHERE
    if graph.labels_are_names:
        return names | labels, {}
    rename = {}
    uses = Counter(labels.values())
    for key, label in labels.items():
        names[key] = label if uses[label] > 1 else key
        if names[key] != key:
            graph.note(graph.vertices[key].place, "states with the same label are checked as one", label)
            rename[key] = label
        elif label != key and label in labels:
            graph.note(graph.vertices[key].place, "a label that is another state's id stands for that state", label)
        elif label != key:
            rename[label] = key
    return names, rename


def _row(moves: Mapping[tuple[str, str | None], Place], place: Place) -> Node:
    wanted = [(to, on, at) for (to, on), at in moves.items() if on is None or (to, None) not in moves]
    return Node([from_python({"to": to, "on": on} if on else to, at) for to, on, at in wanted], place)


def _mapping(entries: Mapping[str, Node], place: Place) -> Node:
    return Node({Name(key, place): node for key, node in entries.items()}, place)
