"""The kinds of value that a rule key can take. Each parses a node, and reports a misfit with its line."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct, field
from msgspec.structs import fields

from tracekit.conditions.condition import Condition, Template
from tracekit.model import Place
from tracekit.rules.document import Name, Node, Problems
from tracekit.wording import clipped, suggestion

T = TypeVar("T")
Schema = dict[str, object]
# YAML reads some names as numbers or booleans. The parser takes them as text, and so must an editor.
_WORD: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}


class StateName(Name):
    """A name or pattern that stands for states."""


class FieldPath(Name):
    """A path into a step's data."""


class Shape(Protocol):
    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        """The value, or None once the mistake is reported."""


def _misfit(node: Node, key: str, expected: str, problems: Problems) -> None:
    kinds = {list: "a list", dict: "a mapping", type(None): "nothing"}
    found = kinds.get(type(node.value)) or f"`{clipped(str(node.value))}`"
    problems.add(node.place, f"`{key}` takes {expected}, not {found}")


class Scalar(Struct, frozen=True, eq=False):
    """One word. `convert` raises ValueError on a misfit, and may give advice in it."""

    expected: str
    convert: Callable[[Name], object]
    schema: Schema = field(default_factory=lambda: _WORD)
    """The same words, as JSON Schema."""

    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        if not isinstance(node.value, str) or not node.value:
            return _misfit(node, key, self.expected, problems)
        try:
            return self.convert(Name(node.value, node.place))
        except ValueError as error:
            if not error.args:
                return _misfit(node, key, self.expected, problems)
            return problems.add(node.place, f"`{key}` cannot be `{clipped(node.value)}`: {error}")


class ExpressionOrTexts(Scalar, frozen=True):
    """A YAML list stands for the list of its texts."""

    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        if isinstance(node.value, list) and all(isinstance(each.value, str) for each in node.value):
            quoted = (str(each.value).replace("'", "''") for each in node.value)
            node = Node("[" + ", ".join(f"'{text}'" for text in quoted) + "]", node.place)
        return super().parse(node, key, problems)


class Many(Struct, frozen=True):
    """A list, for which one bare value will do."""

    item: Shape

    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        nodes = node.value if isinstance(node.value, list) else [] if node.value is None else [node]
        return tuple(value for item in nodes if (value := self.item.parse(item, key, problems)) is not None)


class Table(Struct, frozen=True):
    """A mapping whose keys are the user's own names, or any of `keys`."""

    value: Shape
    keys: Sequence[str] = ()
    noun: str = "key"

    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        if not isinstance(node.value, dict | None):
            return _misfit(node, key, "a mapping", problems)
        table = {}
        for name, item in (node.value or {}).items():
            if self.keys and name not in self.keys:
                problems.add(name.place, f"unknown {self.noun} `{name}`; {suggestion(name, self.keys)}")
            elif (value := self.value.parse(item, name, problems)) is not None:
                table[name] = value
        return table


class Keys(Struct, frozen=True, eq=False):
    """A mapping with fixed keys. A subclass declares its own with `key`, and a rule adds one with `RuleKey`."""

    place: Place = Place("rules")
    places: Mapping[str, Place] = field(default_factory=dict)
    """Where each key was written. One that was not written is not here."""
    values: Mapping[str, Any] = field(default_factory=dict)

    def get(self, key: "RuleKey[T]") -> T | None:
        return self.values.get(key.name)

    def find(self, kind: type[T]) -> Iterator[T]:
        """All values of a type, however deep they lie."""
        waiting = list(self.values.values())
        for value in waiting:
            if isinstance(value, kind):
                yield value
            elif isinstance(value, Keys | tuple | Template):
                waiting += value.values.values() if isinstance(value, Keys) else value


class _Declared(Struct, frozen=True):
    """What `key` was told. It is the field's default factory, since a field has no other place for it."""

    shape: Shape
    about: str
    default: object
    written: str | None

    def __call__(self) -> object:
        return self.default


def key(shape: Shape, about: str, default: object = None, written: str | None = None) -> Any:
    """`written` is the key in the file, if Python does not allow that as a name."""
    return field(default_factory=_Declared(shape, about, default, written))


@cache
def _own_keys(keys: type[Keys]) -> dict[str, Mapping[str, Any]]:
    return {
        declared.written or each.name: {"shape": declared.shape, "about": declared.about, "field": each.name}
        for each in fields(keys)
        if isinstance(declared := each.default_factory, _Declared)
    }


_RULE_KEYS: dict[type[Keys], dict[str, Mapping[str, Any]]] = {}


class RuleKey(Generic[T]):
    """A key that a rule adds to a section of the file."""

    def __init__(self, section: type[Keys], name: str, shape: Shape, about: str) -> None:
        self.name = name
        _RULE_KEYS.setdefault(section, {})[name] = {"shape": shape, "about": about}


class Section(Struct, frozen=True):
    """The keys of a `Keys` class. With `short`, a bare value stands for that key, which is then required."""

    keys: type[Keys]
    short: str = ""

    @property
    def fields(self) -> dict[str, Mapping[str, Any]]:
        own = _own_keys(self.keys)
        added = (keys for section in self.keys.__mro__ for keys in _RULE_KEYS.get(section, {}).items())
        return {**own, **dict(sorted(added))}

    def parse(self, node: Node, key: str, problems: Problems) -> Any:
        fields = self.fields
        if isinstance(node.value, dict):
            entries = node.value
        elif self.short:
            entries = {Name(self.short, node.place): node}
        elif node.value is None:
            entries = {}
        else:
            return _misfit(node, key, f"a mapping with keys such as `{next(iter(fields))}`", problems)
        values, places = {}, {}
        for name, item in entries.items():
            if name not in fields:
                problems.add(name.place, f"unknown key `{name}`; {suggestion(name, fields)}")
                continue
            shown = name if isinstance(node.value, dict) else key
            if (value := fields[name]["shape"].parse(item, shown, problems)) is not None:
                values[str(name)], places[str(name)] = value, name.place
        if self.short and not values.get(self.short):
            if self.short not in entries or self.short in values:
                problems.add(node.place, f"this entry of `{key}` names no state; add `{self.short}: STATE`")
            return None
        own = {fields[name]["field"]: value for name, value in values.items() if "field" in fields[name]}
        return self.keys(place=node.place, places=places, values=values, **own)


def choice(*words: str) -> Scalar:
    def convert(text: Name) -> str:
        if text not in words:
            raise ValueError(suggestion(text, words))
        return str(text)

    return Scalar(" or ".join(words), convert, {"enum": list(words)})


_WHOLE = r"[0-9]{1,3}([_,][0-9]{3}){1,5}|[0-9]{1,18}"


def _count(text: Name) -> int:
    if not re.fullmatch(_WHOLE, text):
        raise ValueError
    return int(re.sub("[_,]", "", text))


def at_least(least: int) -> Scalar:
    def convert(text: Name) -> int:
        if _count(text) < least:
            raise ValueError
        return _count(text)

    return Scalar(f"a whole number, {least} or more", convert, {**_number("integer", _WHOLE), "minimum": least})


_UNITS = {"ms": 1e6, "s": 1e9, "sec": 1e9, "m": 6e10, "min": 6e10, "h": 3.6e12, "d": 8.64e13}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)\s*(ms|sec|min|s|m|h|d)\s*"


def nanoseconds_in(text: str) -> int:
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        raise ValueError
    total = round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_AMOUNT, text)))
    return min(total, 2**61)  # Longer than any run, and safe to add to a time.


_MONEY = r"\$?(?:[0-9]{1,12}\.?[0-9]*|\.[0-9]+)(?:[eE]-?[0-9]{1,2})?"


def _dollars(text: Name) -> float:
    if not re.fullmatch(_MONEY, text):
        raise ValueError
    return float(text.lstrip("$"))


_SHARE = r"([0-9]{1,3}(?:\.[0-9]*)?|\.[0-9]+)([eE]-[0-9]{1,2})?\s*(%?)"


def share_of(text: str) -> float:
    """`2%` or `0.02`."""
    if not re.fullmatch(_SHARE, text):
        raise ValueError
    share = Decimal(text.rstrip("%").strip()) / (100 if text.endswith("%") else 1)
    if share > 1:
        raise ValueError("a share is at most 100%" if text.endswith("%") else f"write it as {text}%")
    return float(share)


_DECIMAL = r"-?(?:[0-9]{1,15}\.?[0-9]*|\.[0-9]+)(?:[eE]-?[0-9]{1,2})?"


def _decimal(text: Name) -> float:
    if not re.fullmatch(_DECIMAL, text):
        raise ValueError
    return float(text)


def _switch(text: Name) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError
    return text.lower() == "true"


def _number(kind: str, spelling: str) -> Schema:
    return {"type": [kind, "string"], "minimum": 0, "pattern": f"^(?:{spelling})$"}


NAME = Scalar("a name", lambda name: name)
NAMES = Many(NAME)
STATES = Many(Scalar("a name", lambda name: StateName(name, name.place)))
FIELDS = Many(Scalar("a name", lambda name: FieldPath(name, name.place)))
COUNT = at_least(0)
DURATION = Scalar(
    "a time with its unit, such as 500ms, 30s, 5m, 2h or 1d",
    nanoseconds_in,
    {"type": "string", "pattern": f"^(?:{_AMOUNT})+$"},
)
DOLLARS = Scalar("an amount in dollars, such as 2.50", _dollars, _number("number", _MONEY))
SHARE = Scalar("a share, such as 2% or 0.02", share_of, {**_number("number", _SHARE), "maximum": 1})
NUMBER = Scalar("a number, such as 0.8", _decimal, {"type": ["number", "string"], "pattern": f"^(?:{_DECIMAL})$"})
SWITCH = Scalar("true or false", _switch, {"enum": [True, False, "true", "false"]})
TEMPLATE = Scalar("words, which may have `{expressions}` in them", lambda text: Template(text, text.place))
CONDITION = Scalar("a condition, such as `args.amount <= 100`", lambda text: Condition(text, text.place))
EXPRESSION = ExpressionOrTexts(
    "an expression, such as `orders[args.id]`", CONDITION.convert, {"anyOf": [_WORD, {"type": "array", "items": _WORD}]}
)
