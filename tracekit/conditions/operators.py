"""What a condition's operators mean. None is SQL's unknown, and a recorded value is always text."""

import math
import operator
import re
from collections.abc import Callable, Iterable

import msgspec


class Quoted(str):
    """Text from the condition itself. Unlike a recorded value, it never stands for a number."""


Value = str | int | float | bool | None
_NUMBER = re.compile(r"\s*[-+]?(?:([0-9]{1,300})|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
COMPARISONS = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": math.fmod}


def number(value: Value) -> int | float | None:
    if isinstance(value, str):
        found = _NUMBER.fullmatch(value)
        return None if found is None else int(value) if found[1] else float(value)
    return None if isinstance(value, bool) else value


def truth(value: Value) -> bool | None:
    return value if value is None or isinstance(value, bool) else _TRUTHS.get(str(value).lower())


def compare(sign: str, left: Value, right: Value) -> bool | None:
    if left is None or right is None:
        return None
    test: Callable[..., bool] = COMPARISONS[sign]
    as_text = isinstance(left, str) and isinstance(right, str)
    if isinstance(left, bool) or isinstance(right, bool):
        pair: tuple[Value, Value] = truth(left), truth(right)
    elif as_text and (isinstance(left, Quoted) or isinstance(right, Quoted)):
        pair = left, right
    else:
        pair = number(left), number(right)
    if None not in pair:
        return test(*pair)
    if as_text:
        return test(left, right)
    # A word is surely not equal to a number, but it is neither more nor less.
    return test is operator.ne if test in (operator.eq, operator.ne) else None


def calculate(sign: str, left: Value, right: Value) -> float | None:
    one, other = number(left), number(right)
    if one is None or other is None:
        return None
    work: Callable[..., float] = ARITHMETIC[sign]
    try:
        result = work(one, other)
        return None if math.isnan(result) else result
    except (ArithmeticError, ValueError):
        return None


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


def length(value: Value) -> int | None:
    """The items of a list or an object, or else the characters."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return len(msgspec.json.decode(value))
        except (ValueError, RecursionError):
            pass
    return None if value is None else len(str(value))


def like_pattern(pattern: str, any_case: bool) -> re.Pattern[str]:
    def letter(found: re.Match[str]) -> str:
        return "\0" if found[0] == "%" else "." if found[0] == "_" else re.escape(found[0][-1])

    first, *rest = re.sub(r"\\[%_]|.", letter, pattern, flags=re.DOTALL).split("\0")
    # Each middle part is taken where it first fits and never tried again, so long texts stay quick.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1]) + "".join(f".*{part}" for part in rest[-1:])
    return re.compile(rf"\A{first}{middle}\Z", re.DOTALL | (re.IGNORECASE if any_case else 0))
