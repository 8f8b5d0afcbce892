"""Exact arithmetic. What is no number gives None, which is SQL's unknown."""

import decimal
from collections.abc import Callable

from tracekit.values import Value, instant, number

# Enough digits for the sum or product of any two floats to be exact.
_EXACT = decimal.Context(prec=1000, rounding=decimal.ROUND_HALF_UP, traps=[])
_OPERATIONS: dict[str, Callable[[decimal.Decimal, decimal.Decimal], decimal.Decimal]] = {
    "+": _EXACT.add,
    "-": _EXACT.subtract,
    "*": _EXACT.multiply,
    "/": decimal.Context(prec=50, traps=[]).divide,
    "%": _EXACT.remainder,
    "round": lambda amount, digits: _EXACT.quantize(amount, _EXACT.scaleb(1, -digits)),
}


def calculate(sign: str, left: Value, right: Value) -> Value:
    one, other = number(left), number(right)
    if sign == "-" and one is None and other is None:  # Two times differ by a number of seconds.
        one, other = instant(left), instant(right)
    if one is None or other is None:
        return None
    result = _OPERATIONS[sign](one, other)
    return result if result.is_finite() else None
