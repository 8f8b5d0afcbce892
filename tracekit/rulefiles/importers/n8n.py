"""An n8n workflow export."""

from tracekit.rulefiles.importers.graph import Edge, Graph, reach
from tracekit.rulefiles.importers.members import entries, items, member, text_member
from tracekit.rulefiles.importers.table import document
from tracekit.rules.document import Node
from tracekit.wording import suggestion


def read(root: Node) -> tuple[Node, list[str]]:
    graph = Graph(root.place)
    graph.name = text_member(root, "name")
    nodes = {}
    for node in items(member(root, "nodes")):
        if not text_member(node, "name"):
            graph.problems.add(node.place, "this node has no `name`; export the workflow again")
        elif not text_member(node, "type").endswith(".stickyNote"):
            nodes[text_member(node, "name")] = node
    flow, attached = _connections(graph, member(root, "connections"), nodes)
    entered = {edge.target for edges in flow.values() for edge in edges}
    for name, node in nodes.items():
        if name in attached and name not in entered and not flow.get(name):
            graph.ignore.append(name)
            graph.note(node.place, "models, tools and memories serve another node, and are not checked as steps", name)
            continue
        vertex = graph.add(name, node.place)
        continues = text_member(node, "onError").startswith("continue") or text_member(node, "continueOnFail") == "true"
        vertex.edges = [edge._replace(on_error=continues) for edge in flow.get(name, [])]
        if text_member(node, "disabled") == "true":
            vertex.kind = "choice"
            graph.ignore.append(name)
        if name not in entered:
            graph.link(graph.terminal("start", node.place), Edge(name, node.place))
        if not vertex.edges or _has_loose_output(member(member(root, "connections"), name), node):
            vertex.edges.append(Edge(graph.terminal("end", node.place), node.place))
    graph.problems.raise_any()
    loops = {name for name, node in nodes.items() if text_member(node, "type").endswith(".splitInBatches")}
    _take_branches_in_turn(graph, flow, loops)
    # A node that puts out no items ends its branch, and the execution still succeeds.
    graph.checks["unfinished-run"] = "warning"
    return document(graph)


def _connections(graph: Graph, connections: Node, nodes: dict[str, Node]) -> tuple[dict[str, list[Edge]], set[str]]:
    """The control flow, and the nodes that are attached to another as its model, tool or the like."""
    flow: dict[str, list[Edge]] = {}
    attached = set()
    for source, kinds in entries(connections).items():
        for kind, outputs in entries(kinds).items():
            for link in (link for output in items(outputs) for link in items(output)):
                target = text_member(link, "node")
                if missing := [name for name in (source, target) if name not in nodes]:
                    cause = f"this connection names `{missing[0]}`, which is not a node"
                    graph.problems.add(link.place, f"{cause}; {suggestion(missing[0], nodes)}")
                elif kind == "main":
                    flow.setdefault(str(source), []).append(Edge(target, link.place))
                else:
                    attached.add(str(source))
    return flow, attached


def _has_loose_output(connections: Node, node: Node) -> bool:
    outputs = items(member(connections, "main"))
    return not all(map(items, outputs)) or (text_member(node, "type").endswith(".if") and len(outputs) < 2)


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
