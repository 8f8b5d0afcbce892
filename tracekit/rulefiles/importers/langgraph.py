"""LangGraph's `get_graph().to_json()`, and what its `draw_mermaid()` means beyond a flowchart."""

import re

from tracekit.rulefiles.importers.graph import Edge, Graph
from tracekit.rules.document import Node
from tracekit.wording import suggestion


def draw(graph: Graph, root: Node) -> None:
    for node in root.member("nodes").items():
        if key := node.text("id"):
            graph.add(key, node.place).label = (node.member("data").text("name") or key).rpartition(":")[2]
        else:
            graph.problems.add(node.place, "this node has no `id`; export the graph again with `get_graph().to_json()`")
    known = dict.fromkeys(key for key in graph.vertices if key)
    conditional = set()
    for edge in root.member("edges").items():
        source, target = edge.text("source"), edge.text("target")
        for key in {source, target} - known.keys():
            graph.problems.add(edge.place, f"this edge names `{key}`, which is not a node; {suggestion(key, known)}")
        if source in known and target in known:
            graph.link(source, Edge(target, edge.place))
            if edge.text("conditional").lower() == "true":
                conditional.add((source, target))
    interpret(graph, conditional)


def interpret(graph: Graph, conditional: set[tuple[str, str]]) -> None:
    """Mark the start and end, and the fan-outs: all plain edges of a node are taken at once."""
    arrivals = graph.arrivals()
    for key, vertex in list(graph.vertices.items()):
        if re.search(r"__(start|end)__$", key):
            vertex.kind = "choice"
            graph.ignore.append(key)
        if key == "__start__":
            graph.start_at(key, vertex.place)
        elif key == "__end__":
            graph.end_at(key, vertex.place)
    for key, vertex in list(graph.vertices.items()):
        plain = [edge for edge in vertex.edges if (key, edge.target) not in conditional]
        if len(plain) < len(vertex.edges):
            graph.note(vertex.place, "any conditional edge may be taken; the condition is not checked after", key)
        if len(plain) < 2:
            continue
        heads = [edge.target for edge in plain]
        onward = [(head, edge.target) for head in heads for edge in graph.vertices[head].edges]
        meets = len({target for _, target in onward}) == 1 and [head for head, _ in onward] == heads
        if meets and plain == vertex.edges and conditional.isdisjoint(onward) and all(arrivals[h] == 1 for h in heads):
            fork, join, place = f"fan-out of {key}", f"{key}\njoin", plain[0].place
            graph.add(fork, place).kind, graph.add(join, place).kind = "fork", "join"
            graph.vertices[fork].edges, vertex.edges = plain, [Edge(fork, place)]
            graph.vertices[join].edges = graph.vertices[heads[0]].edges
            for head in heads:
                graph.vertices[head].edges = [Edge(join, place)]
        else:
            # Uneven branches may run the node where they meet once or twice; the export does not say which.
            graph.note(plain[0].place, "it is not checked that every branch runs in the uneven fan-out of", key)
