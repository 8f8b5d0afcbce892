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
    escapable = {key for key in wanted.named if not key.isascii() or "/" in key}
    table = text_table(block.data, sorted(seen | escapable))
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
