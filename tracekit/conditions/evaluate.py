"""A syntax tree as a function of the values that it names."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import assert_never

from tracekit.conditions.ast import Arithmetic, Constant, Expression, Operation, Search, Variable, variables
from tracekit.conditions.functions import FUNCTIONS, OPERATORS, calculate, decided_by
from tracekit.conditions.search import search
from tracekit.values import Value, as_text


class Unseen(Enum):
    """Stands for a value that the trace does not show. Even `is null` cannot tell whether the step had it."""

    UNSEEN = "unseen"


UNSEEN = Unseen.UNSEEN
Inputs = Sequence[Value | Unseen]
Evaluator = Callable[[Inputs], Value]


def compiled(node: Expression, names: Sequence[str]) -> Evaluator:
    """The function takes a value for each of `names`."""
    if isinstance(node, Constant):
        constant = node.value
        return lambda inputs: constant
    if isinstance(node, Variable):
        index = names.index(node.path)
        return lambda inputs: None if (value := inputs[index]) is UNSEEN else value
    parts = [compiled(operand, names) for operand in node.operands]
    if isinstance(node, Operation):
        return _operation(node, parts, names)
    if isinstance(node, Arithmetic):
        return _arithmetic(node.signs, parts)
    if isinstance(node, Search):
        finds, subject = node.finds, parts[0]
        return lambda inputs: None if (text := as_text(subject(inputs))) is None else search(finds, text)
    assert_never(node)


def _operation(node: Operation, parts: list[Evaluator], names: Sequence[str]) -> Evaluator:
    if node.name in ("and", "or"):
        decisive = node.name == "or"
        return lambda inputs: decided_by(decisive, (part(inputs) for part in parts))
    first, last = parts[0], parts[-1]
    if node.name == "is null":
        used = [names.index(path) for path in variables(node)]
        return lambda inputs: first(inputs) is None and (None if any(inputs[at] is UNSEEN for at in used) else True)
    function = OPERATORS.get(node.name) or FUNCTIONS[node.name]
    if len(parts) == 2:
        return lambda inputs: function(first(inputs), last(inputs))
    return lambda inputs: function(*(part(inputs) for part in parts))


def _arithmetic(signs: Sequence[str], parts: list[Evaluator]) -> Evaluator:
    def result(inputs: Inputs) -> Value:
        value = parts[0](inputs)
        for sign, part in zip(signs, parts[1:], strict=True):
            value = calculate(sign, value, part(inputs))
        return value

    return result
