"""The labels that tracekit's own diagrams use for what Mermaid has no notation for."""

from tracekit.rulefiles.importers.graph import ROOT, Graph

ANY_ID, ANY_STATE = "any_state", "from any state"
ONLY_AFTER_FAILURE = "only after a failure"
GROUP_WORDS = {"any_of": " (any of these)", "all_of": " (all of these)"}
MACHINE_WORDS = " (its own machine)"


def read_boxes(graph: Graph) -> None:
    """Turn the composites that stand for groups into groups, and set those of nested machines aside."""
    for key, vertex in list(graph.vertices.items()):
        if key in graph.vertices and vertex.label.endswith(MACHINE_WORDS) and _children(graph, key):
            graph.note(vertex.place, "a nested machine is not checked without `machine:`", vertex.label)
            for inner in [each for each in graph.vertices if key in graph.lineage(each)]:
                del graph.vertices[inner]
    for vertex in graph.vertices.values():
        vertex.edges = [edge for edge in vertex.edges if edge.target in graph.vertices]
    for key, vertex in graph.vertices.items():
        for kind, words in GROUP_WORDS.items():
            if vertex.label.endswith(words) and (members := _children(graph, key)):
                vertex.label = vertex.label.removesuffix(words)
                graph.groups[key] = kind, members
    for _, members in graph.groups.values():
        for member in members:
            graph.vertices[member].parent = ROOT
    if ANY_ID in graph.vertices and graph.vertices[ANY_ID].label == ANY_STATE:
        graph.anywhere = ANY_ID


def _children(graph: Graph, key: str) -> list[str]:
    return [each for each, vertex in graph.vertices.items() if vertex.parent == key and vertex.kind == "state"]
