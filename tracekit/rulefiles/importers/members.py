"""Reading another program's JSON, where most members are optional and one value may stand for a list."""

from tracekit.rules.document import Name, Node


def entries(node: Node) -> dict[Name, Node]:
    return node.value if isinstance(node.value, dict) else {}


def member(node: Node, key: str) -> Node:
    return entries(node).get(Name(key, node.place)) or Node(None, node.place)


def items(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else [] if node.value is None else [node]


def text_member(node: Node, key: str) -> str:
    value = member(node, key).value
    return value if isinstance(value, str) else ""
