"""What a recorded value means, for every reader and for the guard: its paths, text, canonical form and order.

Between stages a value travels as text: a string as it is, and anything else as JSON. So `7` and `"7"` are one value,
and so are an object and the JSON text of it, which is how most tools give their results.
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, overload

import msgspec

Value = dict[str, "Value"] | list["Value"] | str | Decimal | int | bool | None

_PLAIN_DECIMAL = re.compile(r"\s*-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)\s*")
_ISO_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(Z|[+-]\d\d(?::?\d\d)?)?)?", re.ASCII
)
# Most ids are their own canonical form: whole numbers, and text that begins as no number, time, list or object does.
ALREADY_CANONICAL = r"^(?:[1-9][0-9]{0,99}$|[A-Za-z#/_])"
_is_canonical = re.compile(ALREADY_CANONICAL.replace("$", r"\Z")).match
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRUTHS = {"true": True, "false": False, "1": True, "0": False}
# Every float fits. A larger exponent would let a few bytes ask for gigabytes of zeros.
_LARGEST_EXPONENT = 400
_decode_strict = msgspec.json.Decoder(float_hook=Decimal).decode
# Python writes NaN into JSON, and some tools leave line breaks in its strings. This slower decoder takes both.
_decode_lenient = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None, strict=False).decode
_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


@overload
def well_formed(value: str) -> str: ...
@overload
def well_formed(value: object) -> Any: ...
def well_formed(value: object) -> Any:
    """The value with all its text fit for UTF-8: surrogate pairs are joined, and half of one becomes U+FFFD."""
    if isinstance(value, str):
        is_plain = type(value) is str and value.isascii()
        return value if is_plain else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, Mapping):
        return {well_formed(key): well_formed(each) for key, each in value.items()}
    return [well_formed(each) for each in value] if isinstance(value, list | tuple) else value


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(well_formed(value))


def as_text(value: object) -> str | None:
    """A string as it is, a number as a plain decimal, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, (float, Decimal)):
        exact = Decimal(str(value))
        if not exact.is_finite():
            return None
        return format(exact, "f") if abs(exact.adjusted()) <= _LARGEST_EXPONENT else str(exact)
    return encode(value).decode()


def looks_like_json(value: object) -> bool:
    return isinstance(value, str) and value[:64].lstrip().startswith(("{", "["))


@lru_cache(8)
def _decode(text: str) -> Any:
    """Several rules ask about one text in turn. The result is shared, so it must not be changed."""
    try:
        return _decode_strict(text)
    except ValueError:
        return _decode_lenient(text)


def parsed(value: Any) -> Value:
    """The list or object, if the value is the JSON text of one. Any other value is returned as it is."""
    if isinstance(value, str) and looks_like_json(value):
        try:
            return _decode(value)  # type: ignore[no-any-return]
        except (ValueError, ArithmeticError, RecursionError):
            pass
    return value  # type: ignore[no-any-return]


def value_at(value: Any, keys: Sequence[str]) -> Value:
    """The value at a path that was split at its dots. A number picks from a list, and `-1` is its last element."""
    if not keys:
        return value  # type: ignore[no-any-return]
    inside = value if isinstance(value, dict) else parsed(value)
    if isinstance(inside, dict):
        if len(keys) == 1:
            return inside.get(keys[0])
        # A key may hold dots itself, as the attributes of spans do.
        for cut in range(len(keys), 0, -1):
            if (key := ".".join(keys[:cut])) in inside and (found := value_at(inside[key], keys[cut:])) is not None:
                return found
    elif isinstance(inside, list) and re.fullmatch("-?[0-9]{1,9}", keys[0]):
        return value_at(inside[index], keys[1:]) if -len(inside) <= (index := int(keys[0])) < len(inside) else None
    return None


def number(value: Value) -> Decimal | None:
    """Text is a number only if it is a plain decimal, so that ids such as `007` and `1e5` stay text."""
    if isinstance(value, str):
        return Decimal(value) if _PLAIN_DECIMAL.fullmatch(value) else None
    if isinstance(value, Decimal):
        return value if abs(value.adjusted()) <= _LARGEST_EXPONENT else None
    return Decimal(value) if type(value) is int else None


def instant(value: Value) -> Decimal | None:
    """The seconds since 1970 of an ISO date or time. One with no zone is in UTC."""
    if not isinstance(value, str) or not (parts := _ISO_TIME.fullmatch(value)):
        return None
    day, clock, fraction, zone = parts.groups()
    try:
        time = datetime.fromisoformat(f"{day}T{clock or '00:00'}{zone or 'Z'}")
    except ValueError:
        return None
    return (time - _EPOCH) // timedelta(seconds=1) + Decimal(f"0.{fraction or ''}")


def truth(value: Value) -> bool | None:
    return value if value is None or isinstance(value, bool) else _TRUTHS.get(str(value).lower())


def canonical(value: Value) -> str | None:
    """A text that two values share exactly if they are equal."""
    if isinstance(value, str) and _is_canonical(value):
        return value
    try:
        return as_text(_normal(value))
    except RecursionError:
        return as_text(value)


def _normal(value: Value) -> Value:
    value = parsed(value)
    if isinstance(value, dict):
        return {key: _normal(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_normal(each) for each in value]
    if (amount := number(value)) is not None:
        return _shortest(amount)
    if (time := instant(value)) is not None:
        return f"\0{_shortest(time)}"  # The mark keeps a time apart from a number.
    return as_text(value)


def _shortest(amount: Decimal) -> str:
    text = format(amount, "f")
    return "0" if not amount else text.rstrip("0").removesuffix(".") if "." in text else text


def equal(left: Value, right: Value) -> bool | None:
    """None, as in SQL, if either is missing."""
    if left is None or right is None:
        return None
    if isinstance(left, bool) or isinstance(right, bool):
        return truth(left) == truth(right)
    return (type(left) is type(right) and left == right) or canonical(left) == canonical(right)


def order(left: Value, right: Value) -> int | None:
    """-1, 0 or 1 as the left value is less, equal or more. None if they have no order, as a number and a word."""
    one, other = number(left), number(right)
    pair: tuple[Any, Any] = one, other
    if one is not None and other is not None:
        return (one > other) - (one < other)
    if isinstance(left, bool) or isinstance(right, bool):
        pair = truth(left), truth(right)
    elif pair == (None, None):
        pair = instant(left), instant(right)
        if None in pair and isinstance(parsed(left), str) and isinstance(parsed(right), str):
            pair = left, right
    return None if None in pair else int(pair[0] > pair[1]) - int(pair[0] < pair[1])
