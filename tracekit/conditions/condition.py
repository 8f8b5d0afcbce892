"""A condition, or any other expression, as rules hold it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tracekit.conditions.ast import (
    Constant,
    Expression,
    Loop,
    Operation,
    Reference,
    free_names,
    is_word_search,
    variables,
    walk,
    without_word_searches,
)
from tracekit.conditions.evaluate import UNSEEN, NotGivenError, Unseen, compiled
from tracekit.conditions.functions import DERIVED, FUNCTIONS
from tracekit.conditions.logs import plain
from tracekit.conditions.names import SEEN, is_of
from tracekit.conditions.resolve import Definitions, parsed_once, resolved
from tracekit.errors import ConditionLimitError
from tracekit.model import Place
from tracekit.values import Value, as_text, truth

_MOST_SHOWN = 30  # These elements fill more than the characters that a message shows of a value.


class Condition:
    """Raises ValueError, with advice, if the text is not a condition."""

    def __init__(self, text: str, place: Place | None = None, known: Definitions | None = None) -> None:
        self.source, self.text, self.place = str(text), " ".join(text.split()), place or Place("rules")
        self.written = parsed_once(self.source)
        self.resolve(known or Definitions())

    def resolve(self, known: Definitions) -> None:
        """Put in what the names stand for. A rule file has to be read whole before that is known."""
        self.tree, self.known = resolved(self.written, known), known
        self.names = variables(self.tree)
        self.reads_a_call = _reads_a_call(self.tree)
        """It is unknown for a shell line or a patch that cannot be parsed."""
        self._partial: dict[tuple[str, ...], Callable[[Sequence[Any]], Value]] = {}
        self._without_words: dict[str, Callable[[Sequence[Any]], Value]] = {}
        for cached in ("_evaluate", "_references", "_in_loops"):
            self.__dict__.pop(cached, None)

    def value(self, values: Sequence[Any]) -> Value:
        """For a value of each of `names`. None is unknown."""
        try:
            return self._evaluate(values)
        except ConditionLimitError as error:
            raise ConditionLimitError(error.cause, error.fix, self.place) from None

    def holds(self, *values: Any) -> bool | None:
        return truth(self.value(values))

    def holds_given(self, **known: Value) -> bool | Unseen | None:
        """The verdict if these values are all that it looks at, so that the others need not be read. Else `UNSEEN`."""
        if (names := tuple(known)) not in self._partial:
            self._partial[names] = compiled(self.tree, names)
        return _settled(self._partial[names], list(known.values()))

    def words_sought(self, path: str) -> list[str]:
        """A word of each `like` that is tried on the value at this path."""
        return [node.word for node in walk(self.tree) if is_word_search(node, path)]

    def seeks_only_words(self, path: str, name: str) -> bool:
        """Whether, for a step of this name, all texts at the path that lack the `words_sought` give one verdict."""
        if path not in self._without_words:
            self._without_words[path] = compiled(without_word_searches(self.tree, path), ["name"])
        return _settled(self._without_words[path], [name]) is not UNSEEN

    def without_args(self, values: Sequence[Any]) -> tuple[Any, ...]:
        """The values of a step whose arguments were not recorded, or only in part."""
        return tuple(UNSEEN if is_of("args", [name]) else values[at] for at, name in enumerate(self.names))

    def shown(self, values: Sequence[Any]) -> dict[str, str | None]:
        """What it compares, by the words that it is written with. Of what grows with a run, it has only the start."""
        return {text: as_text(plain(evaluate(values), _MOST_SHOWN)) for text, evaluate in self._references.items()}

    def lacking(self, values: Sequence[Any]) -> list[str]:
        """The missing values that may be why it is unknown. If none is, the ones that may be of the wrong kind."""
        shown = {text: evaluate(values) for text, evaluate in self._references.items()}
        messages = ["messages"] if SEEN in self.names else []
        missing = [text for text in shown if shown[text] is None] or messages
        missing = missing or [text for text, is_absent in self._in_loops if is_absent(values)]
        return list(dict.fromkeys(missing or [text for text, _ in self._in_loops] or shown or ["value"]))

    @cached_property
    def _evaluate(self) -> Callable[[Sequence[Any]], Value]:
        return compiled(self.tree, self.names)

    @cached_property
    def _in_loops(self) -> list[tuple[str, Callable[[Sequence[Any]], Value]]]:
        return [(text, compiled(test, self.names)) for text, test in _absence_tests(self.tree)]

    @cached_property
    def _references(self) -> dict[str, Callable[[Sequence[Any]], Value]]:
        return {each.text: compiled(each, self.names, views=True) for each in _outermost(self.tree)}

    def __reduce__(self) -> tuple[type["Condition"], tuple[str, Place, Definitions]]:
        return Condition, (self.source, self.place, self.known)


def _settled(evaluate: Callable[[Sequence[Any]], Value], known: Sequence[Value]) -> bool | Unseen | None:
    try:
        return truth(evaluate(known))
    except (NotGivenError, ConditionLimitError):
        return UNSEEN


def _reads_a_call(node: Expression) -> bool:
    if isinstance(node, Operation) and node.name == "coalesce" and isinstance(node.operands[-1], Constant):
        return False
    function = (FUNCTIONS | DERIVED).get(node.name) if isinstance(node, Operation) else None
    return bool(function and "args" in function.implicit) or any(map(_reads_a_call, node.operands))


def _outermost(node: Expression) -> Iterator[Reference]:
    if isinstance(node, Reference) and not free_names(node):
        yield node
    else:
        yield from (each for operand in node.operands for each in _outermost(operand))


def _absence_tests(node: Expression) -> Iterator[tuple[str, Expression]]:
    """Each reference to a loop's element, with a condition that is true if some element lacks that value."""
    if isinstance(node, Reference) and free_names(node):
        yield node.text, Operation("is null", (node,))
    if isinstance(node, Loop):
        source, kept, body = node.operands
        yield from _absence_tests(source)
        for part, among in ((kept, Constant(True)), (body, kept)):
            yield from ((text, Loop("any", node.names, (source, among, test))) for text, test in _absence_tests(part))
    else:
        yield from (each for operand in node.operands for each in _absence_tests(operand))


class Template:
    """Words with `{expressions}` in them. A doubled brace stands for itself."""

    def __init__(self, text: str, place: Place) -> None:
        self.text, self.parts = " ".join(text.split()), list[str | Condition]()
        for found in re.finditer(r"""\{\{|\}\}|\{((?:'[^']*'|"[^"]*"|[^{}'"])+)\}|[^{}]+|.""", self.text):
            if found[0] in ("{", "}"):
                raise ValueError(f"a `{found[0]}` stands alone; close it, or double it to have it printed")
            self.parts.append(
                Condition(found[1], place) if found[1] else found[0][0] if found[0][0] in "{}" else found[0]
            )

    def __iter__(self) -> Iterator[Condition]:
        return (part for part in self.parts if isinstance(part, Condition))
