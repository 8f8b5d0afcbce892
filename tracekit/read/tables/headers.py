"""Which row of a table is its header, and which key each of its cells stands for."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from tracekit.errors import TracekitError
from tracekit.frames import each_row
from tracekit.read.fields import CONVERTED, SYNONYMS, spellings
from tracekit.read.formats.format import RowFormat
from tracekit.read.items import EventTable, Item, Skipped
from tracekit.read.numbers import plain_decimals
from tracekit.read.projection import Projection
from tracekit.read.tables.records import read_records, row_format

HEAD_ROWS = 50
"""A header is looked for among this many rows."""


def _normalized(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


_FIELD_NAMES = {_normalized(name): name for names in SYNONYMS.values() for name in reversed(names)}
_FIELD_SPELLINGS = frozenset[str]().union(*map(spellings, SYNONYMS))
_NOT_DATA = _FIELD_SPELLINGS.difference(*map(spellings, ("args", "result", "data")))


def _keys_of(cell: str, wanted: Projection) -> list[str]:
    """The wanted keys that a header's cell names, in any letter case and spacing."""
    plain = _normalized(cell := cell.strip())
    keys = sorted(key for key in wanted.named | wanted.state_keys if _normalized(key) == plain)
    if plain in _FIELD_NAMES and _FIELD_SPELLINGS.isdisjoint(keys):
        keys.append(cell if cell in _FIELD_SPELLINGS else _FIELD_NAMES[plain])
    return keys or ([cell] if cell in wanted.event_keys else [])


def records_format(header: Sequence[str], wanted: Projection) -> RowFormat | None:
    """The format of a table that is not of events. A state's column may be spelled in any way."""
    marks = (wanted.event_marks.intersection(_keys_of(cell, wanted)) for cell in header if len(cell) < 200)
    return row_format([*header, *(key for keys in marks for key in keys if key not in header)], wanted)


def header_score(cells: Sequence[str], wanted: Projection) -> int:
    """The number of known fields, or 0 if the state is not one of them. A format knows all of its table's columns."""
    if records_format(cells, wanted):
        return len(cells)
    known = {keys[-1]: keys for cell in cells if len(cell) < 200 and (keys := _keys_of(cell, wanted))}
    return len(known) if any(not wanted.event_marks.isdisjoint(keys) for keys in known.values()) else 0


def column_positions(header: Sequence[str], wanted: Projection, source: str) -> dict[str, int]:
    """The position of each key. Of two columns that fit one key, the one with its exact spelling is used."""
    if records_format(header, wanted):
        return {}
    names = [cell.strip() for cell in header]
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        keys = _keys_of(name, wanted)
        for key in keys:
            if key != name and key in names:
                continue
            if found.setdefault(key, position) != position:
                raise TracekitError(
                    f"{source}: columns {found[key] + 1} and {position + 1} both stand for `{key}`; rename one of them"
                )
        if wanted.everything and name and not keys:
            found.setdefault(name, position)
    return found


def holds_data(key: str, wanted: Projection) -> bool:
    """Whether a condition may read the column's numbers. States and times are read in their own ways."""
    return (key in wanted.named or key not in _NOT_DATA) and key not in wanted.state_keys | wanted.time_keys


def read_rows(cells: pl.DataFrame, header: Sequence[str], keys: dict[str, int], wanted: Projection) -> Iterator[Item]:
    """`cells` has `line`, and a text column for each position, named by its number."""
    texts = [pl.col(str(position)) for position in range(len(header))]
    cells = cells.with_columns(text.str.strip_chars().replace("", None) for text in texts)
    cells = cells.filter(pl.any_horizontal(text.is_not_null() for text in texts))
    # Files that were joined end to end repeat their header.
    same = [
        text.str.strip_prefix("\ufeff").fill_null("") == name.strip() for text, name in zip(texts, header, strict=True)
    ]
    rows = cells.filter(~pl.all_horizontal(same)) if cells.select(same[0].any()).item() else cells
    if len(rows) < len(cells):
        yield Skipped("row", "repeating the header", len(cells) - len(rows))
    if known := records_format(header, wanted):
        yield from read_records(known, header, each_row(rows.select("line", *texts)), wanted)
    elif len(rows):
        rows = rows.select("line", **{"@" + key: texts[position] for key, position in keys.items()})
        typed = [] if CONVERTED[0] in keys else [key for key in keys if holds_data(key, wanted)]  # Ours are exact.
        yield EventTable(rows.with_columns(plain_decimals(rows["@" + key]) for key in typed))
