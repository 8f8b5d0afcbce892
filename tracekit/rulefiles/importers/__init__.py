"""Other notations as rule files. Each is read into a `Graph`, which becomes an ordinary rule document."""

import re
from collections.abc import Callable

from tracekit.rules.document import Node

MARKDOWN = (".md", ".markdown", ".mdx")
HEADER = r"(stateDiagram(?:-v2)?|flowchart(?:-elk)?|graph)(?:[ \t]+(?:TB|TD|BT|RL|LR))?[ \t]*(?:;|%%.*|$)"
_XSTATE_ROOT = {"id", "type", "context", "on"}
_XSTATE_STATE = {"on", "always", "after", "invoke", "type", "states", "entry"}


def imported(text: str, file: str, parse: Callable[[], Node]) -> tuple[Node, list[str]] | None:
    """The rule document for another notation, and notes on what it cannot check. None for an ordinary rule file."""
    named = file.lower().endswith((*MARKDOWN, ".mmd", ".mermaid"))
    if named or re.search(rf"^[ \t]*{HEADER}", text, re.MULTILINE):
        from tracekit.rulefiles.importers import mermaid

        if named or mermaid.is_diagram(text):
            return mermaid.read(text, file)
    root = parse()
    if "transitions" in (keys := root.entries().keys()):
        return None
    nodes, states = root.member("nodes"), root.member("states")
    has_nodes = any(isinstance(node.value, dict) and "to" not in node.value for node in nodes.items())
    is_workflow = isinstance(nodes.value, list) and has_nodes and keys & {"connections", "edges"}
    has_states = isinstance(states.value, dict) and keys & {"initial", "type", "id"}
    inner = {key for state in states.entries().values() for key in state.entries()}
    if not is_workflow and not (has_states and (keys & _XSTATE_ROOT or inner & _XSTATE_STATE)):
        return None
    from tracekit.rulefiles.importers import langgraph, n8n, table, xstate
    from tracekit.rulefiles.importers.graph import Graph

    graph = Graph(root.place)
    (xstate if not is_workflow else n8n if "connections" in keys else langgraph).draw(graph, root)
    return table.document(graph)
