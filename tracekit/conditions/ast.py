"""The syntax tree of a condition."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tracekit.values import Value


class Constant(NamedTuple):
    value: Value


class Variable(NamedTuple):
    path: str
    """Its keys, with dots between them."""


class Operation(NamedTuple):
    """An operator, such as `and` or `<=`, or a function."""

    name: str
    operands: tuple["Expression", ...]


class Arithmetic(NamedTuple):
    """`a + b - c` is one node, so that a long sum does not make a deep tree."""

    signs: tuple[str, ...]
    operands: tuple["Expression", ...]


class Search(NamedTuple):
    """`like`, `ilike` or `~`, with its pattern compiled."""

    finds: Callable[[str], bool]
    operands: tuple["Expression"]


Expression = Constant | Variable | Operation | Arithmetic | Search


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all below it, in the order written."""
    yield node
    if not isinstance(node, Constant | Variable):
        for operand in node.operands:
            yield from walk(operand)


def variables(node: Expression) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.path for each in walk(node) if isinstance(each, Variable)))
