"""An n8n workflow export."""

from tracekit.rulefiles.importers.graph import Edge, Graph, reach
from tracekit.rules.document import Node
from tracekit.wording import suggestion


def draw(graph: Graph, root: Node) -> None:
    graph.name = root.text("name")
    nodes = {}
    for node in root.member("nodes").items():
        if not (name := node.text("name")):
            graph.problems.add(node.place, "this node has no `name`; export the workflow again")
        elif not node.text("type").endswith(".stickyNote"):
            nodes[name] = node
    flow, attached = _connections(graph, root.member("connections"), nodes)
    entered = {edge.target for edges in flow.values() for edge in edges}
    for name, node in nodes.items():
        if name in attached and name not in entered and not flow.get(name):
            graph.ignore.append(name)
            graph.note(node.place, "models, tools and memories serve another node, and are not checked as steps", name)
            continue
        vertex = graph.add(name, node.place)
        continues = node.text("onError").startswith("continue") or node.text("continueOnFail") == "true"
        vertex.edges = [edge._replace(on_error=continues) for edge in flow.get(name, [])]
        if node.text("disabled") == "true":
            vertex.kind = "choice"
            graph.ignore.append(name)
        if name not in entered:
            graph.start_at(name, node.place)
        if not vertex.edges or _has_loose_output(root.member("connections").member(name), node):
            graph.end_at(name, node.place)
    graph.problems.raise_any()
    loops = {name for name, node in nodes.items() if node.text("type").endswith(".splitInBatches")}
    _take_branches_in_turn(graph, flow, loops)
    # A node that puts out no items ends its branch, and the execution still succeeds.
    graph.checks["unfinished-run"] = "warning"


def _connections(graph: Graph, connections: Node, nodes: dict[str, Node]) -> tuple[dict[str, list[Edge]], set[str]]:
    """The control flow, and the nodes that are attached to another as its model, tool or the like."""
    flow: dict[str, list[Edge]] = {}
    attached = set()
    for source, kinds in connections.entries().items():
        for kind, outputs in kinds.entries().items():
            for link in (link for output in outputs.items() for link in output.items()):
                target = link.text("node")
                if missing := [name for name in (source, target) if name not in nodes]:
                    cause = f"this connection names `{missing[0]}`, which is not a node"
                    graph.problems.add(link.place, f"{cause}; {suggestion(missing[0], nodes)}")
                elif kind == "main":
                    flow.setdefault(str(source), []).append(Edge(target, link.place))
                else:
                    attached.add(str(source))
    return flow, attached


def _has_loose_output(connections: Node, node: Node) -> bool:
    outputs = connections.member("main").items()
    return not all(map(Node.items, outputs)) or (node.text("type").endswith(".if") and len(outputs) < 2)


def _take_branches_in_turn(graph: Graph, flow: dict[str, list[Edge]], loops: set[str]) -> None:
    """n8n runs one branch as far as it has items, then goes back for the next. Even an If can feed both."""
    for source, edges in flow.items():
        if len({edge.target for edge in edges}) < 2:
            continue
        graph.note(edges[0].place, "branches may run in any order, and their conditions are not checked, after", source)
        # The next round of a loop around the split is no part of a branch.
        enclosing = {loop for loop in loops if source in _after(flow, [loop], set())}
        for edge in edges:
            others = [other.target for other in edges if other.target != edge.target]
            for name in _after(flow, others, enclosing | {source}):
                if name not in (edge.target, source):
                    graph.link(name, edge)


def _after(flow: dict[str, list[Edge]], heads: list[str], stops: set[str]) -> list[str]:
    """The nodes from the heads onward, as far as any of the stops."""
    return list(reach(heads, lambda name: [] if name in stops else [edge.target for edge in flow.get(name, ())]))
