"""JSON lines of events as a table of text, through Polars' reader.

That reader loses data in silence when it infers, so it is told every key, all as text, and a block is trusted only
if each line became a row.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import polars as pl
from msgspec import Raw

from tracekit.read.documents import BROKEN, Json, decode_json, exact_float, relaxed
from tracekit.read.io.blocks import Block
from tracekit.read.projection import Projection
from tracekit.values import as_text, encode

# Polars rounds long numbers, and turns half a surrogate pair into NUL. When it writes an inner object or list as text,
# it escapes neither backslashes nor the quotes in keys.
_LONG_NUMBER = r"[0-9][0-9.]{16,}(?:[eE][-+]?[0-9]+)?|[0-9][eE][-+]?[0-9]{3}(?-u:\b)"
_ODD_ESCAPE = r'\\(?:\\|"[^"\\\n]*"[ \t]*:|u005[cC]|u[dD][89abAB]..(?:[^\\]|\\[^u]))'
_MISREAD = f"{_LONG_NUMBER}|{_ODD_ESCAPE}"


def _text(data: bytes) -> pl.Series:
    return pl.Series([data]).cast(pl.String)


def with_exact_values(lines: bytes) -> bytes:
    """The lines, with the values that Polars would misread written as strings, which it leaves alone."""
    text = _text(lines)
    rounded = _rounded_numbers(text.str.extract_all(_LONG_NUMBER).explode().drop_nulls())
    if not rounded and not (b"\\" in lines and text.str.contains(_ODD_ESCAPE).item()):
        return lines
    rewritten = lines.split(b"\n")
    each = pl.Series(rewritten).cast(pl.String)
    misread = each.str.contains(_ODD_ESCAPE) | (bool(rounded) and each.str.contains_any(rounded))
    for row in misread.arg_true():
        with suppress(*BROKEN):
            if members := Json(relaxed(rewritten[row].strip()), 0).members:
                rewritten[row] = encode({key: _as_string(raw) for key, raw in members.items()})
    return b"\n".join(rewritten)


def _rounded_numbers(numbers: pl.Series) -> list[str]:
    as_float, as_integer = (numbers.cast(kind, strict=False) for kind in (pl.Float64, pl.Int128))
    respelled = numbers.filter(as_integer.is_null() & (as_float.cast(pl.String) != numbers))
    return [text for text in respelled if text.isdigit() or type(exact_float(text)) is not float]


def _as_string(raw: Raw) -> Raw | str | None:
    data = bytes(raw)
    if data[0] in b"[{":
        return data.decode()
    return as_text(decode_json(data)) if data[0] != ord('"') and re.search(b".{17}|[0-9][eE]", data) else raw


def text_table(lines: bytes, keys: Iterable[str]) -> pl.DataFrame | None:
    """None if any line is not a JSON object."""
    try:
        table = pl.read_ndjson(lines, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    table.columns = ["@" + key for key in table.columns]
    return table


def block_table(block: Block, seen: set[str], projection: Projection) -> pl.DataFrame | None:
    """The block with a row for each line, or None. `seen` has the wanted keys met so far, and gains the block's."""
    escapable = {key for key in projection.named if not key.isascii() or re.search(r'["/\\]', key)}
    unseen = projection.event_keys - seen
    # Most blocks have neither a new key nor a value that Polars misreads, and one search rules out both.
    is_usual = bool(projection.named) and not _text(block.data).str.contains(f"{_any_key(unseen)}|{_MISREAD}").item()
    lines = with_exact_values(block.data) if projection.named and not is_usual else block.data
    table = text_table(lines, sorted(seen | escapable))
    if table is None or len(table) != block.lines:
        return None
    # An absent column costs as much as a full one, so a key is read only after a search has found it.
    if not is_usual and not _holds_every_value(table, block) and (late := _keys_in(block, unseen)):
        seen |= late
        return block_table(block, seen, projection)
    return table.with_row_index("line", block.line)


def _holds_every_value(table: pl.DataFrame, block: Block) -> bool:
    """A line has a comma before each value but the first, so a value that was not read shows as a comma too many."""
    values = sum(len(column) - column.null_count() for column in table)
    return block.commas == values - block.lines


def _keys_in(block: Block, keys: frozenset[str]) -> set[str]:
    text, found = _text(block.data), set[str]()
    while text.str.contains(pattern := _any_key(keys - found)).item():
        found.add(text.str.extract(pattern).item())
    return found


@lru_cache
def _any_key(keys: frozenset[str]) -> str:
    names = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", key) for key in sorted(keys))
    return rf'"({names})"[ \t]*:'
