"""A syntax tree as a function of the values that it names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from operator import itemgetter
from typing import Any, NoReturn, assert_never

from tracekit.conditions.arithmetic import calculate
from tracekit.conditions.ast import (
    Arithmetic,
    Bound,
    Constant,
    Expression,
    Loop,
    Member,
    Operation,
    Reference,
    Search,
    Variable,
    free_names,
    variables,
)
from tracekit.conditions.functions import DERIVED, FUNCTIONS, OPERATORS, REDUCERS, at_keys, elements
from tracekit.conditions.logs import TextsView, plain
from tracekit.conditions.names import is_view
from tracekit.conditions.search import search
from tracekit.errors import ConditionLimitError
from tracekit.values import Value, as_text, truth

MOST_ELEMENTS = 1_000_000


class Unseen(Enum):
    """Stands for a value that the trace does not show. Even `is null` cannot tell whether the step had it."""

    UNSEEN = "unseen"


class NotGivenError(Exception):
    """The evaluation has reached a name that it was given no value for."""


UNSEEN = Unseen.UNSEEN
# The values of the names; then the places of those that are unseen, the elements looped over so far, and one slot for
# each name that a loop binds.
_Slots = list[Any]
_Evaluator = Callable[[_Slots], Any]


def compiled(tree: Expression, names: Sequence[str], views: bool = False) -> Callable[[Sequence[Any]], Value]:
    """The function takes a value for each of `names`, and raises `NotGivenError` if it needs another.

    With `views`, it may give a view of a log in place of a copy.
    """
    compiler = _Compiler(names)
    root = compiler.compile(tree, {}, views)
    more = [(), 0, *[None] * compiler.bound]

    def evaluate(values: Sequence[Any]) -> Value:
        slots = [*values, *more]
        if UNSEEN in values:
            slots[len(names)] = unseen = [at for at, value in enumerate(values) if value is UNSEEN]
            for at in unseen:
                slots[at] = None
        return root(slots)  # type: ignore[no-any-return]

    return evaluate


class _Compiler:
    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._unseen, self._looped = names, len(names), len(names) + 1
        self.bound = 0

    def compile(self, node: Expression, scope: Mapping[str, int], views: bool = False) -> _Evaluator:
        """`scope` has the slot of each bound name. Unless `views` is set, the result is never a view."""
        part = self._node(node, scope)
        is_test = isinstance(node, Operation) and node.name not in ("[key]", "[*]", "coalesce")
        if views or is_test or not isinstance(node, Reference | Bound | Variable | Member | Operation):
            return part
        if isinstance(node, Bound) or any(map(is_view, variables(node))):
            return lambda slots: plain(part(slots))
        return part

    def _node(self, node: Expression, scope: Mapping[str, int]) -> _Evaluator:
        if isinstance(node, Constant):
            constant = node.value
            return lambda slots: constant
        if isinstance(node, Variable) and node.path not in self._names:
            return _not_given
        if isinstance(node, Variable | Bound):
            return itemgetter(scope[node.name] if isinstance(node, Bound) else self._names.index(node.path))
        if isinstance(node, Reference):
            return self._node(node.operands[0], scope)
        if isinstance(node, Member):
            keys, whole = node.keys, self._node(node.operands[0], scope)
            return lambda slots: at_keys(whole(slots), keys)
        if isinstance(node, Operation):
            return self._operation(node, scope)
        if isinstance(node, Arithmetic):
            return _arithmetic(node.signs, [self.compile(each, scope) for each in node.operands])
        if isinstance(node, Search):
            finds, word, subject = node.finds, node.word, self.compile(node.operands[0], scope)
            return lambda slots: None if (text := as_text(subject(slots))) is None else search(finds, text, word)
        if isinstance(node, Loop):
            return self._loop(node, scope)
        assert_never(node)

    def _operation(self, node: Operation, scope: Mapping[str, int]) -> _Evaluator:
        if node.name in ("and", "or"):
            return _logic(node.name == "or", [self._node(each, scope) for each in node.operands])
        if node.name == "is null":
            subject, unseen = self._node(node.operands[0], scope), self._unseen
            used = {self._names.index(path) for path in variables(node) if path in self._names}
            return lambda slots: subject(slots) is None and (used.isdisjoint(slots[unseen]) or None)
        function = OPERATORS.get(node.name) or FUNCTIONS.get(node.name) or DERIVED[node.name]
        call, parts = function.call, [self.compile(each, scope, function.takes_views) for each in node.operands]
        if node.name == "[]" and all(isinstance(each, Constant) for each in node.operands):
            listed = [part([]) for part in parts]
            return lambda slots: listed
        if (reads_args := function.reads_args) and parts[1] is _not_given:
            tool = parts[0]
            parts[1] = lambda slots: _not_given(slots) if reads_args(tool(slots)) else None
        if len(parts) == 1:
            only = parts[0]
            return lambda slots: call(only(slots))
        if len(parts) == 2:
            first, second = parts
            return lambda slots: call(first(slots), second(slots))
        return lambda slots: call(*[part(slots) for part in parts])

    def _loop(self, node: Loop, scope: Mapping[str, int]) -> _Evaluator:
        each, source = self._elements(node, scope), self._node(node.operands[0], scope)
        if node.reducer == "[*]":
            return lambda slots: None if (listed := source(slots)) is None else list(each(slots, listed))
        reducer = REDUCERS[node.reducer]
        part = self.compile(sought, scope) if (sought := _sought(node)) else None

        def result(slots: _Slots) -> Value:
            listed = source(slots)
            if part and isinstance(listed, TextsView) and listed:
                return None if (text := as_text(part(slots))) is None else listed.log.mentions(text, listed.stop)
            return reducer(each(slots, listed))

        return result

    def _elements(self, node: Loop, scope: Mapping[str, int]) -> Callable[[_Slots, Any], Iterator[Value]]:
        """The body's value for each element. What cannot be looped over, or filtered, gives an unknown one."""
        places = [self._looped + 1 + self.bound + at for at in range(len(node.names))]
        self.bound += len(places)
        scope, looped, inner = {**scope, **dict(zip(node.names, places, strict=True))}, self._looped, node.operands[2]
        is_kept, reducer = self.compile(node.operands[1], scope), node.reducer
        nested = self._elements(inner, scope) if isinstance(inner, Loop) and inner.is_inner else None
        body = self._node(inner.operands[0], scope) if nested else self.compile(inner, scope)

        def values(slots: _Slots, source: Any) -> Iterator[Value]:
            if (listed := elements(source)) is None:
                yield None
                return
            # `any` and `all` mostly find their answer near the end of what a run has learnt.
            for element in reversed(listed) if reducer in ("any", "all") else listed:
                slots[looped] += 1
                if slots[looped] > MOST_ELEMENTS:
                    cause = f"its loops went through more than {MOST_ELEMENTS:,} elements for one step"
                    raise ConditionLimitError(cause, "use `in` or a `remember` with `by` in place of a nested `for`")
                if len(places) == 1:
                    slots[places[0]] = element
                elif type(element) is list and len(element) == len(places):
                    slots[places[0] : places[-1] + 1] = element
                else:
                    slots[places[0] : places[-1] + 1] = [at_keys(element, [str(at)]) for at in range(len(places))]
                if (kept := truth(is_kept(slots))) is not False:
                    for value in nested(slots, body(slots)) if nested else [body(slots)]:
                        yield value if kept else _if_unsure(reducer, value)

        return values


def _not_given(slots: _Slots) -> NoReturn:
    raise NotGivenError


def _if_unsure(reducer: str, value: Value) -> Value:
    """An element that may or may not pass the filter does no harm if it cannot change the result."""
    return value if (reducer, truth(value)) in (("all", True), ("any", False), ("count", False)) else None


def _sought(node: Loop) -> Expression | None:
    """The `x` of `any(x in text for text in TEXTS)`, for which a log of texts has an index."""
    _, kept, body = node.operands
    if node.reducer == "any" and kept == Constant(True) and isinstance(body, Operation) and body.name == "in":
        part, text = body.operands
        if text.operands == (Bound(node.names[0]),) and isinstance(text, Reference) and len(node.names) == 1:
            return None if node.names[0] in free_names(part) else part
    return None


def _logic(decisive: bool, parts: list[_Evaluator]) -> _Evaluator:
    """`decided_by`, written out, since most conditions pass through here."""

    def result(slots: _Slots) -> bool | None:
        found: bool | None = not decisive
        for part in parts:
            if (known := truth(part(slots))) is decisive:
                return decisive
            found = None if known is None else found
        return found

    return result


def _arithmetic(signs: Sequence[str], parts: list[_Evaluator]) -> _Evaluator:
    def result(slots: _Slots) -> Value:
        value: Value = parts[0](slots)
        for sign, part in zip(signs, parts[1:], strict=True):
            value = calculate(sign, value, part(slots))
        return value

    return result
