"""The names in a condition that stand for something else: those of `let` and `remember`, and the built-in ones."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from tracekit.conditions.ast import Expression, Operation, Variable, member, rewritten, walk
from tracekit.conditions.functions import DERIVED
from tracekit.conditions.names import CONVERSATION, REMEMBERED
from tracekit.conditions.parse import parse

_MOST_NODES, _DEEPEST = 20_000, 20
parsed_once = lru_cache(maxsize=1024)(parse)


class Definitions(NamedTuple):
    lets: Mapping[str, str] = {}
    """The text of each."""
    memories: Collection[str] = ()
    built_in: Collection[str] = ()
    """The built-in names that may be used."""
    prefers_data: bool = False
    """A field that is recorded under a built-in name is meant, if there is one. Older rule files rely on this."""


def resolved(tree: Expression, known: Definitions, within: tuple[str, ...] = ()) -> Expression:
    """Raises ValueError if `let` goes round in a circle, or grows too large."""
    size = 0

    def definition(name: Variable) -> Expression:
        nonlocal size
        head, *keys = name.path.split(".")
        if any(f"{name.path}.".startswith(f"{each}.") for each in ("user.text", *CONVERSATION)):
            return _built_in(name, known)  # Also where `user` is a name of `let`.
        if head in known.memories:
            return member(Variable(REMEMBERED + head), keys)
        if head not in known.lets:
            return _built_in(name, known)
        if head in within:
            raise ValueError(
                f"`let` goes round in a circle, {' -> '.join([*within[within.index(head) :], head])}; remove one link"
            )
        inner = parsed_once(known.lets[head])
        if len(within) < _DEEPEST:
            inner = resolved(inner, known._replace(prefers_data=False), (*within, head))
            size += sum(1 for _ in walk(inner))
        if len(within) >= _DEEPEST or size > _MOST_NODES:
            raise ValueError(f"`{head}` grows too large once its names are written out; use fewer names inside names")
        return member(inner, keys)

    return rewritten(tree, definition)


def _built_in(name: Variable, known: Definitions) -> Expression:
    head = next((each for each in known.built_in if f"{name.path}.".startswith(f"{each}.")), None)
    if head is None:
        return name
    whole = (
        Operation(head, tuple(map(Variable, DERIVED[head].implicit)))
        if head in DERIVED
        else Variable(CONVERSATION[head])
    )
    found = member(whole, name.path.removeprefix(head).split(".")[1:])
    return Operation("coalesce", (name, found)) if known.prefers_data else found
