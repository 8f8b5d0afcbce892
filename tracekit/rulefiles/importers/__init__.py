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
    keys = root.value
    if not isinstance(keys, dict) or "transitions" in keys:
        return None
    parts = {str(key): node.value for key, node in keys.items()}
    nodes, states = parts.get("nodes"), parts.get("states")
    if isinstance(nodes, list) and any(isinstance(node.value, dict) and "to" not in node.value for node in nodes):
        if "connections" in parts:
            from tracekit.rulefiles.importers import n8n

            return n8n.read(root)
        if "edges" in parts:
            from tracekit.rulefiles.importers import langgraph

            return langgraph.read(root)
    if isinstance(states, dict) and parts.keys() & {"initial", "type", "id"}:
        inner = {key for state in states.values() if isinstance(state.value, dict) for key in state.value}
        if parts.keys() & _XSTATE_ROOT or inner & _XSTATE_STATE:
            from tracekit.rulefiles.importers import xstate

            return xstate.read(root)
    return None
