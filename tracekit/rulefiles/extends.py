"""What `extends` makes of a file and its base."""

from typing import Any

from tracekit.rules.document import Node


def extended(base: Node, own: Node) -> Node:
    unnamed = Node({key: node for key, node in _entries(base).items() if key != "name"}, base.place)
    return _own_matches_first(_merged(unnamed, own), base)


def _own_matches_first(merged: Node, base: Node) -> Node:
    """The first `match` that holds names a step, so one of the base's would hide a rule that was added to it."""
    states, inherited = _entries(merged).get("states"), _entries(_entries(base).get("states"))
    added = {name: node for name, node in _entries(states).items() if name not in inherited}
    if states is None or not (first := {name: node for name, node in added.items() if "match" in _entries(node)}):
        return merged
    ordered = Node(first | _entries(states), states.place)
    return Node({key: ordered if node is states else node for key, node in _entries(merged).items()}, merged.place)


def _entries(node: Node | None) -> dict[Any, Node]:
    return node.value if node is not None and isinstance(node.value, dict) else {}


def _merged(base: Node, over: Node) -> Node:
    """Mappings are joined key by key. Any other value, a list too, replaces the one below it."""
    if not isinstance(base.value, dict) or not isinstance(over.value, dict):
        return over
    own = {key: key for key in over.value}
    joined = {own.get(key, key): node for key, node in base.value.items()}
    joined |= {key: _merged(base.value[key], node) if key in base.value else node for key, node in over.value.items()}
    return Node(joined, over.place)
