"""What the operators and functions of a condition mean. None is SQL's unknown."""

import decimal
from collections.abc import Callable, Iterable

from tracekit.values import Value, as_text, equal, number, order, parsed, truth

# Enough digits for the sum or product of any two floats to be exact.
_EXACT = decimal.Context(prec=1000, traps=[])
_ARITHMETIC = {
    "+": _EXACT.add,
    "-": _EXACT.subtract,
    "*": _EXACT.multiply,
    "/": decimal.Context(prec=50, traps=[]).divide,
    "%": _EXACT.remainder,
}


def calculate(sign: str, left: Value, right: Value) -> Value:
    one, other = number(left), number(right)
    if one is None or other is None:
        return None
    result = _ARITHMETIC[sign](one, other)
    return result if result.is_finite() else None


def negate(value: Value) -> bool | None:
    known = truth(value)
    return None if known is None else not known


def decided_by(decisive: bool, values: Iterable[Value]) -> bool | None:
    """`or` is decided by a true value, and `and` by a false one."""
    result: bool | None = not decisive
    for known in map(truth, values):
        if known is decisive:
            return decisive
        result = None if known is None else result
    return result


def _ordered(*wanted: int) -> Callable[[Value, Value], bool | None]:
    return lambda left, right: None if (found := order(left, right)) is None else found in wanted


def _length(value: Value) -> int | None:
    """The items of a list or an object, or else the characters."""
    inside = parsed(value)
    return None if value is None else len(inside if isinstance(inside, list | dict) else as_text(value) or "")


OPERATORS: dict[str, Callable[..., Value]] = {
    "=": equal,
    "!=": lambda left, right: negate(equal(left, right)),
    "<": _ordered(-1),
    "<=": _ordered(-1, 0),
    ">": _ordered(1),
    ">=": _ordered(0, 1),
    "not": negate,
    "in": lambda value, *options: decided_by(True, (equal(value, option) for option in options)),
}
FUNCTIONS: dict[str, Callable[..., Value]] = {"length": _length}
