"""CSV, TSV and other delimited text.

Polars' reader fills short rows in silence and knows no line numbers, so it is given only blocks in which each line
is one whole row. The others go through the standard library's reader.
"""

import csv
from collections.abc import Generator, Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

from tracekit.encoding import decode_text
from tracekit.read.documents import opens_record
from tracekit.read.fields import CONVERTED
from tracekit.read.io.blocks import Block
from tracekit.read.io.limits import MAX_RECORD_BYTES
from tracekit.read.items import Fault, Item, Skipped
from tracekit.read.projection import Projection
from tracekit.read.tables.headers import HEAD_ROWS, column_positions, header_score, read_rows
from tracekit.wording import count

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1 << 17
_BATCH_ROWS = 100_000


class Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int
    score: int


def find_header(first: Block, wanted: Projection, is_table: bool) -> Header | None:
    """`is_table` is true for a name such as `.csv`. Other text needs a state and one more known field."""
    options = []
    for number, line in enumerate(decode_text(first.data[:_HEAD_BYTES]).split("\n")[:HEAD_ROWS], 1):
        if opens_record(line.lstrip().encode()):
            break
        for separator in _SEPARATORS if line.strip() else "":
            cells = _cells(line, separator)
            options.append(Header(cells, separator, number, header_score(cells, wanted)))
            if cells[:1] == [CONVERTED[0]] and options[-1].score:  # Its own rows may look more like a header.
                return options[-1]
    best = max(options, key=lambda each: (each.score, sum(map(bool, each.cells))), default=None)
    if best and not best.score:
        best = max(options, key=lambda each: sum(map(bool, each.cells)))
        return best if is_table and len(best.cells) > 1 else None
    return best if best and (is_table or best.score > 1 or (best.line == 1 and len(best.cells) > 1)) else None


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True), [])


def read_delimited(header: Header, blocks: Iterator[Block], wanted: Projection, source: str) -> Iterator[Item]:
    first = next(blocks)
    *above, body = (first.data + b"\n").split(b"\n", header.line)
    if titles := sum(bool(line.strip(b' \r\t,;|"')) for line in above[:-1]):
        yield Skipped("line", "above the header", titles)
    texts = map(decode_text, chain([body[:-1]], (block.data for block in blocks)))
    if not header.score:
        rows = sum(len(text.splitlines()) for text in texts)
        yield Skipped("row", "with no state", rows, tuple(cell.strip() for cell in header.cells))
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    keys, line, unfinished = column_positions(header.cells, wanted, f"{source}:{header.line}"), header.line + 1, ""
    for text in texts:
        text = unfinished + text
        if (cells := _parse_with_polars(text, header)) is not None:
            yield from read_rows(cells.with_row_index("line", line), header.cells, keys, wanted)
        else:
            more = len(unfinished) < MAX_RECORD_BYTES // 4
            unfinished = yield from _parse_row_by_row(text, line, header, keys, wanted, more)
        line += text.count("\n") - unfinished.count("\n")
    yield from _parse_row_by_row(unfinished, line, header, keys, wanted, more=False)


def _parse_with_polars(text: str, header: Header) -> pl.DataFrame | None:
    mark, width = f"\\x{ord(header.separator):02x}", len(header.cells)
    cell = rf'(?:[^"\r{mark}]*|"(?:[^"]|"")*")'
    lines = pl.Series([text.removesuffix("\n")]).str.split("\n").explode(empty_as_null=True)
    if not 1 < width < 500 or not lines.str.contains(rf"^(?:{cell}{mark}){{{width - 1}}}{cell}\r?$").all():
        return None
    schema = {str(position): pl.String for position in range(width)}
    try:
        cells = pl.read_csv(text.encode(), has_header=False, separator=header.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return cells if len(cells) == len(lines) else None


def _parse_row_by_row(
    text: str, line: int, header: Header, keys: dict[str, int], wanted: Projection, more: bool
) -> Generator[Item, None, str]:
    """Returns the last row if its quote is still open and `more` text may close it."""
    width = len(header.cells)
    named = max(position for position, cell in enumerate(header.cells, 1) if cell.strip())
    schema = {"line": pl.UInt32} | {str(position): pl.String for position in range(width)}
    lines, unfinished = text.split("\n"), ""
    rows: list[list[object]] = []
    for at, cells in _rows(lines, header.separator):
        if cells is None and more and not any('"' in each.replace('""', "") for each in lines[at + 1 :]):
            unfinished = "\n".join(lines[at:])
            break
        if cells is None:
            yield Fault("a quote is never closed", line + at)
        elif len(cells) >= named and not "".join(cells[width:]).strip():
            rows.append([line + at, *cells[:width], *[""] * (width - len(cells))])
        elif "".join(cells).strip():
            yield Fault(f"the row has {count(len(cells), 'cell')}, and the header has {named}", line + at)
        if len(rows) == _BATCH_ROWS:
            yield from read_rows(pl.DataFrame(rows, schema, orient="row"), header.cells, keys, wanted)
            rows = []
    yield from read_rows(pl.DataFrame(rows, schema, orient="row"), header.cells, keys, wanted)
    return unfinished


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with the index of its first line. An open quote spoils only that line."""
    at = 0
    while at < len(lines):
        start = at
        rest = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield at, cells
                at = start + reader.line_num
        except csv.Error:
            yield at, None if lines[at].count('"') % 2 else _cells(lines[at], separator)
            at += 1
