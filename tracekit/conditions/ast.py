"""The syntax tree of a condition."""

from collections.abc import Callable, Iterator
from typing import TypeGuard

from msgspec import Struct
from msgspec.structs import replace

from tracekit.values import Value


class Constant(Struct, frozen=True):
    value: Value
    operands: tuple[()] = ()


class Variable(Struct, frozen=True):
    """A value from the run, or a name of `let` or `remember`."""

    path: str
    """Its keys, with dots between them."""
    is_quoted: bool = False
    operands: tuple[()] = ()


class Bound(Struct, frozen=True):
    """The element that a `for` is at."""

    name: str
    operands: tuple[()] = ()


class Member(Struct, frozen=True):
    keys: tuple[str, ...]
    operands: tuple["Expression"]


class Reference(Struct, frozen=True):
    """A name with the keys and indexes after it, as it was written. Findings show the values of these."""

    text: str
    operands: tuple["Expression"]


class Operation(Struct, frozen=True):
    """An operator, such as `and` or `<=`, or a function."""

    name: str
    operands: tuple["Expression", ...]


class Arithmetic(Struct, frozen=True):
    """`a + b - c` is one node, so that a long sum does not make a deep tree."""

    signs: tuple[str, ...]
    operands: tuple["Expression", ...]


class Search(Struct, frozen=True):
    """`like`, `ilike` or `~`, with its pattern compiled."""

    finds: Callable[[str], bool]
    operands: tuple["Expression"]
    word: str = ""
    """Letters that are in each text that fits. JSON can hide them only behind a `\\u`."""


class Loop(Struct, frozen=True):
    """`reducer(body for names in list if filter)`. A second `for` is a loop in the body, with `is_inner` set."""

    reducer: str
    names: tuple[str, ...]
    operands: tuple["Expression", "Expression", "Expression"]
    """The list, the filter and the body."""
    is_inner: bool = False


Expression = Constant | Variable | Bound | Member | Reference | Operation | Arithmetic | Search | Loop


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all below it."""
    yield node
    for operand in node.operands:
        yield from walk(operand)


def variables(node: Expression) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.path for each in walk(node) if isinstance(each, Variable)))


def free_names(node: Expression) -> set[str]:
    """The elements that the node takes from loops around it."""
    if isinstance(node, Bound):
        return {node.name}
    found = [free_names(operand) for operand in node.operands]
    if isinstance(node, Loop):
        return found[0] | ((found[1] | found[2]) - set(node.names))
    return set().union(*found)


def rewritten(node: Expression, change: Callable[[Variable], Expression]) -> Expression:
    if isinstance(node, Variable):
        return change(node)
    return replace(node, operands=tuple(rewritten(each, change) for each in node.operands))


def without_word_searches(node: Expression, path: str) -> Expression:
    """The tree for a value that has no `Search.word` in it."""
    if is_word_search(node, path):
        return Constant(False)
    return replace(node, operands=tuple(without_word_searches(each, path) for each in node.operands))


def is_word_search(node: Expression, path: str) -> TypeGuard[Search]:
    if not isinstance(node, Search) or not node.word:
        return False
    subject = node.operands[0]
    while isinstance(subject, Reference):
        subject = subject.operands[0]
    return isinstance(subject, Variable) and subject.path == path


def member(node: Expression, keys: list[str]) -> Expression:
    return Member(tuple(keys), (node,)) if keys else node
