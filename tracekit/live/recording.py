"""An agent's Python values as JSON, cut down to what the rules name, and as the text that `lint` reads from that."""

import dataclasses
import enum
import json
import math
from collections.abc import Iterable, Mapping
from typing import SupportsFloat

from tracekit.conditions.names import PAYLOADS
from tracekit.rules.paths import field_of
from tracekit.values import well_formed

Json = dict[str, "Json"] | list["Json"] | str | int | float | bool | None
FieldMask = dict[str, "FieldMask"] | None
"""The keys to keep, and what to keep of each. None is all of it."""
_DEEPEST = 40


def address(path: str) -> list[str]:
    """The keys that lead to a path's value in a line of the record."""
    keys = field_of(path).split(".")
    return keys if keys[0] in PAYLOADS else ["data", *keys]


def mask_for(addresses: Iterable[list[str]]) -> dict[str, FieldMask]:
    by_head: dict[str, list[list[str]]] = {}
    for head, *rest in addresses:
        by_head.setdefault(head, []).append(rest)
    return {head: mask_for(rests) if all(rests) else None for head, rests in by_head.items()}


def recorded(value: object, mask: FieldMask) -> Json:
    """An argument or result. Tools often take and give JSON as text."""
    try:
        return _plain(_parsed(value) if mask else value, mask, ())
    except Exception:  # An object's own methods can raise anything. The value is then one that was not recorded.
        return None


def amount(value: object) -> float | None:
    """Tokens or a cost. What is no number from 0 up was not recorded."""
    if value is not None and isinstance(value, SupportsFloat) and 0 <= float(value) <= 1e15:
        return value if isinstance(value, int) else float(value)
    return None


def nested(data: Mapping[str, object]) -> dict[str, object]:
    """`{"user.text": x}` is `{"user": {"text": x}}`."""
    found = {key: value for key, value in data.items() if "." not in str(key)}
    for key in data.keys() - found.keys():
        head, _, rest = str(key).partition(".")
        beside = found.get(head)
        found[head] = nested({**(beside if isinstance(beside, Mapping) else {}), rest: data[key]})
    return found


def text_at(line: Mapping[str, Json], keys: list[str]) -> str | None:
    value = line.get(keys[0])
    for depth, key in enumerate(keys[1:]):
        inside = value if depth else _parsed(value)
        if isinstance(inside, list) and key.isdecimal():
            value = inside[int(key)] if int(key) < len(inside) else None
        else:
            value = inside.get(key) if isinstance(inside, dict) and not key.isdecimal() else None
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _parsed(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def _plain(value: object, mask: FieldMask, within: tuple[int, ...]) -> Json:
    if value is None or id(value) in within or len(within) > _DEEPEST:
        return None
    within = (*within, id(value))
    if isinstance(value, enum.Enum):
        return _plain(value.value, mask, within)
    if isinstance(value, str | int | float):
        if mask or (isinstance(value, float) and not math.isfinite(value)):
            return None
        return well_formed(value) if isinstance(value, str) else value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple) and not (mask and hasattr(value, "_fields")):
        return [
            _plain(item, mask and mask[str(index)], within) if not mask or str(index) in mask else None
            for index, item in enumerate(value)
        ]
    if (members := _members(value, mask)) is None:
        return well_formed(str(value))
    # Sorted, so that two objects with the same members are the same value.
    keys = sorted(key for key in members if not mask or key in mask)
    return {well_formed(key): _plain(members[key], mask and mask[key], within) for key in keys}


def _members(value: object, mask: FieldMask) -> dict[str, object] | None:
    if isinstance(value, Mapping):
        return {str(key): member for key, member in value.items()}
    if mask:
        return {key: getattr(value, key) for key in mask if not key.startswith("_") and hasattr(value, key)}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _members(value.model_dump(), None) if hasattr(value, "model_dump") else None
