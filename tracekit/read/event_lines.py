"""JSON lines of events as a table of text, through Polars' reader.

That reader loses data in silence when it infers, so it is told every key, all as text, and a block is trusted only
if each line became a row.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from tracekit.read.io.blocks import Block
from tracekit.read.projection import Projection
from tracekit.values import as_text, encode, parsed

# Polars rounds long numbers, and turns half a surrogate pair into NUL. When it writes an inner object or list as text,
# it escapes neither backslashes nor the quotes in keys.
_LONG_NUMBER = r"[0-9][0-9.]{16,}(?:[eE][-+]?[0-9]+)?|[0-9][eE][-+]?[0-9]{3,}[,\]}]"
_ODD_ESCAPE = r'\\(?:\\|"[^"\\\n]*"[ \t]*:|u005[cC]|u[dD][89abAB]..(?:[^\\]|\\[^u]))'


def with_exact_values(lines: bytes) -> bytes:
    """The lines, with the values that Polars would misread written as strings, which it leaves alone."""
    text = pl.Series([lines]).cast(pl.String)
    numbers = text.str.extract_all(_LONG_NUMBER).explode().drop_nulls()
    as_float, as_integer = (numbers.cast(kind, strict=False) for kind in (pl.Float64, pl.Int128))
    rounded = numbers.filter(as_integer.is_null() & as_float.cast(pl.String).ne_missing(numbers))
    if rounded.is_empty() and not (b"\\" in lines and text.str.contains(_ODD_ESCAPE).item()):
        return lines
    each, rewritten = text.str.split("\n").explode(), lines.split(b"\n")
    misread = each.str.contains(_ODD_ESCAPE)
    if len(rounded):
        misread |= each.str.contains_any(rounded.to_list())
    for row in misread.arg_true():
        if isinstance(record := parsed(each[row]), dict):
            rewritten[row] = encode(
                {key: as_text(value) if _is_at_risk(value) else value for key, value in record.items()}
            )
    return b"\n".join(rewritten)


def _is_at_risk(value: object) -> bool:
    return isinstance(value, dict | list) or len(as_text(value) or "") > 16


def text_table(lines: bytes, keys: Iterable[str]) -> pl.DataFrame | None:
    """None if any line is not a JSON object."""
    try:
        table = pl.read_ndjson(lines, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    table.columns = ["@" + key for key in table.columns]
    return table


def block_table(block: Block, seen: set[str], wanted: Projection) -> pl.DataFrame | None:
    """The block with a row for each line, or None. `seen` has the wanted keys met so far, and gains the block's."""
    escapable = {key for key in wanted.named if not key.isascii() or re.search(r'["/\\]', key)}
    table = text_table(with_exact_values(block.data) if wanted.named else block.data, sorted(seen | escapable))
    if table is None or len(table) != block.lines:
        return None
    # An absent column costs as much as a full one, so other keys are looked for, and not read on the off chance.
    if not _holds_every_value(table, block) and (late := _keys_in(block, wanted.event_keys - seen)):
        seen |= late
        return block_table(block, seen, wanted)
    return table.with_row_index("line", block.line)


def _holds_every_value(table: pl.DataFrame, block: Block) -> bool:
    """A line has a comma before each value but the first, so a value that was not read shows as a comma too many."""
    values = sum(len(column) - column.null_count() for column in table)
    return block.data.count(b",") == values - block.lines


def _keys_in(block: Block, keys: frozenset[str]) -> set[str]:
    text, found = pl.Series([block.data]).cast(pl.String), set[str]()
    while text.str.contains(pattern := _any_key(keys - found)).item():
        found.add(text.str.extract(pattern).item())
    return found


@lru_cache
def _any_key(keys: frozenset[str]) -> str:
    names = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", key) for key in sorted(keys))
    return rf'"({names})"[ \t]*:'
