"""What a table's cell holds, whether the table kept its type or wrote it as text."""

import ast
import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import polars as pl

from tracekit.read.documents import BROKEN, decode_json, relaxed
from tracekit.read.formats.otlp_values import any_value
from tracekit.read.times import nanoseconds, parse_times
from tracekit.wording import clipped

_COUNT = re.compile(r"\d+(?:[.,]\d+)?|\d\.\d{12,}[eE]\+?\d\d?")
_USUAL_TIME = re.compile(r"(20\d\d-\d\d-\d\d[T ]\d\d:\d\d):([0-5]\d)(?:\.(\d{1,9}))?(?:Z|\+00:00)?", re.ASCII)
_BEYOND_MICROSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})")


def structure(cell: Any) -> Any:
    """The list or object that a cell spells, as JSON or as Python and ClickHouse print one. Other cells stay."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        readers = decode_json, _plain_literal, _relaxed_json, ast.literal_eval
        for read in readers[1:] if cell.startswith(("{'", "[{'")) else readers:
            try:
                return read(cell)
            except (*BROKEN, SyntaxError, TypeError, MemoryError):
                pass
    return cell


def _plain_literal(cell: str) -> Any:
    """With no escape and no double quote, Python's spelling is nearly JSON, which is read many times as fast."""
    if '"' in cell or "\\" in cell:
        raise ValueError
    parts = cell.split("'")
    outside = "'".join(parts[::2]).replace("None", "null").replace("True", "true").replace("False", "false")
    parts[::2] = outside.split("'")
    return decode_json('"'.join(parts))


def _relaxed_json(cell: str) -> Any:
    return decode_json(relaxed(cell.encode(errors="replace")))


def list_in(cell: Any) -> list[Any]:
    held = structure(cell) or []
    if not isinstance(held, list):
        raise ValueError(f"`{clipped(str(cell), 30)}` is not a whole list")
    return held


def mapping_in(cell: Any) -> dict[str, Any]:
    """An object, or a map as a list of pairs, or of keys with their values."""
    held = structure(cell) or {}
    if isinstance(held, list):
        pairs = ((each["key"], each.get("value")) if isinstance(each, dict) else each for each in held)
        return {str(key): _unwrapped(value) for key, value in pairs}
    if not isinstance(held, dict):
        raise ValueError(f"`{clipped(str(cell), 30)}` is not a whole object")
    return held


def _unwrapped(value: Any) -> Any:
    is_otlp = isinstance(value, dict) and all(key.endswith(("Value", "_value")) for key in value)
    return any_value(value) if is_otlp else value


def time_in(cell: Any) -> int:
    """A date with a time, JavaScript's pair of seconds and nanoseconds, or a count whose unit follows from its size."""
    if type(cell) is int and cell >= 10**18:
        return nanoseconds(cell)
    if type(cell) is str and (usual := _USUAL_TIME.fullmatch(cell)):
        minute, seconds, fraction = usual.groups("")
        return _minute(minute) + int(seconds + fraction.ljust(9, "0"))
    if isinstance(cell, list):
        return nanoseconds(int(cell[0]) * 10**9 + sum(map(int, cell[1:2])))
    text = cell.isoformat() if isinstance(cell, datetime) else str(cell).removesuffix(" UTC")
    if _COUNT.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        unit = next((unit for unit in (10**9, 10**6, 10**3) if 10**18 <= number * unit < 4 * 10**18), 1)
        if unit > 1 or number == int(number):
            return nanoseconds(int(number * unit))
    else:
        try:
            rest = _BEYOND_MICROSECONDS.search(text)
            return nanoseconds(text) + (int(rest[1].ljust(3, "0")) if rest else 0)
        except ValueError:
            if (time := parse_times(pl.Series([text])).item()) is not None:
                return int(time)
    raise ValueError(f"`{clipped(text, 30)}` is no clear time; write it as ISO 8601")


_minute = lru_cache(maxsize=1024)(time_in)
"""Neighbouring spans share their minute."""
