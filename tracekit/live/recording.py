"""An agent's Python values as JSON, cut down to what the rules name."""

import dataclasses
import enum
import json
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import SupportsFloat

import msgspec

from tracekit.checks.registry import data_paths
from tracekit.conditions.names import HEARD, LATEST, PAYLOADS, RESULTS, SAID, SAID_NEXT
from tracekit.rules.machine import Machine, per_machine
from tracekit.rules.paths import field_of
from tracekit.values import parsed, well_formed

Json = dict[str, "Json"] | list["Json"] | str | int | float | Decimal | bool | None
FieldMask = dict[str, "FieldMask"] | None
"""The keys to keep, and what to keep of each. None is all of it."""
_DEEPEST = 40
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@per_machine
def addresses(machine: Machine) -> dict[str, list[tuple[str, list[str]]]]:
    """For `args`, `result` and `data` in a line of the record: the paths that rules name, each with its keys there."""
    found: dict[str, list[tuple[str, list[str]]]] = {}
    for path in data_paths(machine):
        keys = field_of(path).split(".")
        if not path.startswith("?"):
            part, *inside = keys if keys[0] in PAYLOADS else ["data", *keys]
            found.setdefault(part, []).append((path, inside))
    return found


def mask_of(machine: Machine) -> dict[str, FieldMask]:
    """What to keep of a call."""
    mask = {part: _mask_for([keys for _, keys in paths]) for part, paths in addresses(machine).items()}
    return mask | {"result": None} if RESULTS in data_paths(machine) else mask


def reads_messages(machine: Machine) -> bool:
    return not {HEARD, SAID, SAID_NEXT, LATEST + "user.text"}.isdisjoint(data_paths(machine))


def _mask_for(paths: list[list[str]]) -> FieldMask:
    if not all(paths):
        return None
    return {head: _mask_for([keys[1:] for keys in paths if keys[0] == head]) for head, *_ in paths}


def recorded(value: object, mask: FieldMask) -> Json:
    """An argument or result."""
    try:
        return _plain(value, mask, ())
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


def _plain(value: object, mask: FieldMask, within: tuple[int, ...]) -> Json:
    if value is None or id(value) in within or len(within) > _DEEPEST:
        return None
    if mask is None and type(value) in (dict, list):
        with suppress(TypeError, ValueError, RecursionError):  # Most values are plain JSON, and this copy is quick.
            return msgspec.json.decode(_encode(value))  # type: ignore[no-any-return]
    within = (*within, id(value))
    if isinstance(value, enum.Enum):
        return _plain(value.value, mask, within)
    if mask and isinstance(value, str):
        return _plain(inside, mask, within) if (inside := parsed(value)) is not value else None
    if isinstance(value, str | int | float | Decimal):
        if mask or (isinstance(value, float | Decimal) and not Decimal(value).is_finite()):
            return None
        return well_formed(value) if isinstance(value, str) else value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple) and not (mask and hasattr(value, "_fields")):
        if mask and any(key.startswith("-") for key in mask):
            mask = None
        return [
            _plain(item, mask and mask[str(index)], within) if not mask or str(index) in mask else None
            for index, item in enumerate(value)
        ]
    if (members := _members(value, mask)) is None:
        return well_formed(str(value))
    # A key that holds dots may stand for several parts of a path.
    keys = (key for key in members if not mask or key.partition(".")[0] in mask)
    return {well_formed(key): _plain(members[key], mask and mask.get(key), within) for key in keys}


def _members(value: object, mask: FieldMask) -> dict[str, object] | None:
    if isinstance(value, Mapping):
        return {str(key): member for key, member in value.items()}
    if mask:
        return {key: getattr(value, key) for key in mask if not key.startswith("_") and hasattr(value, key)}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _members(value.model_dump(), None) if hasattr(value, "model_dump") else None
