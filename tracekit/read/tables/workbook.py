"""Excel workbooks. A row's line is its number in its sheet."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

import fastexcel
import polars as pl

from tracekit.read.fields import spellings
from tracekit.read.io.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, LimitError, megabytes
from tracekit.read.items import EventTable, Fault, Item, Skipped
from tracekit.read.projection import Projection
from tracekit.read.tables.headers import HEAD_ROWS, column_positions, header_score, holds_data, read_rows
from tracekit.read.times import from_days
from tracekit.values import as_text

_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, fastexcel.FastExcelError)
_COLUMN = re.compile(rb"""\br=["']([A-Za-z]+)\d""")
_ROW = re.compile(rb"""\br=["'][A-Za-z]*(\d{1,18})""")
_DAYS_TO_1904 = 1462


def read_workbook(data: bytes, wanted: Projection, source: str) -> Iterator[Item]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                yield Skipped("file", "that is a zip archive and no workbook")
                return
            _check_size(archive)
            from_1904 = re.search(rb'date1904="(?:1|true)"', archive.read("xl/workbook.xml"))
        book = fastexcel.read_excel(data)
        for number, name in enumerate(book.sheet_names):
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            for item in _sheet(load, wanted, f"{source}, sheet {name}", _DAYS_TO_1904 if from_1904 else 0):
                yield _with_sheet_order(item, number) if isinstance(item, EventTable) else item
    except _READ_ERRORS as error:
        yield Fault(f"the workbook is cut off or damaged ({str(error).partition(chr(10))[0][:80]})", None)


def _with_sheet_order(table: EventTable, sheet: int) -> EventTable:
    """Row numbers start again in each sheet, so they cannot order events that have the same time."""
    if any("@" + key in table.rows.columns for key in spellings("seq")):
        return table
    order = pl.col("line").cast(pl.Int64) + (sheet << 32)
    return EventTable(table.rows.with_columns(order.cast(pl.String).alias("@seq")))


def _check_size(archive: zipfile.ZipFile) -> None:
    """The reader holds each sheet whole, with room for every empty cell between the filled ones."""
    parts = [part for part in archive.infolist() if not part.filename.startswith("xl/media/")]
    if sum(part.file_size for part in parts) > MAX_WORKBOOK_BYTES:
        raise LimitError(f"the workbook unpacks to over {megabytes(MAX_WORKBOOK_BYTES)}; save it as CSV")
    for part in parts:
        rows = columns = 0
        with archive.open(part) as stream:
            tail = b""
            while piece := stream.read(1 << 22):
                text, tail = tail + piece, piece[-32:]
                rows = max(rows, *map(int, set(_ROW.findall(text))), 0)
                columns = max(columns, *map(_column_number, set(_COLUMN.findall(text))), 0)
        if rows * columns > MAX_SHEET_CELLS:
            raise LimitError(f"a sheet spans over {MAX_SHEET_CELLS:,} cells; save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**position for position, letter in enumerate(reversed(letters[:8].upper())))


def _with_exact_fractions(texts: pl.Series, floats: pl.Series) -> pl.Series:
    """fastexcel spells a number with nine decimal places, which loses digits or invents them. Excel keeps 15 digits."""
    rows = (floats != floats.floor()).arg_true()
    exact = [
        as_text(Decimal(f"{value:.15g}")) if text == f"{value:.9f}".rstrip("0").rstrip(".") else text
        for text, value in zip(texts[rows], floats[rows], strict=True)
    ]
    return texts.scatter(rows, pl.Series(exact, dtype=pl.String))


def _sheet(load: Callable[..., fastexcel.ExcelSheet], wanted: Projection, source: str, shift: int) -> Iterator[Item]:
    cells = load(dtypes="string").to_polars()
    if cells.is_empty():
        return
    head = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
    header = max(head, key=lambda row: header_score(row, wanted))
    if not header_score(header, wanted):
        fullest = max(head, key=lambda row: sum(map(bool, row)))
        yield Skipped("sheet", "with no state", keys=tuple(filter(None, fullest)))
        return
    if titles := sum(map(any, head[: (at := head.index(header))])):
        yield Skipped("row", "above the header", titles)
    keys = column_positions(header, wanted, source)
    times = {keys[key] for key in wanted.time_keys.union(spellings("time"), spellings("end")) if key in keys}
    cells.columns = [str(position) for position in range(cells.width)]
    if data := {position for key, position in keys.items() if holds_data(key, wanted)} - times:
        floats = load(dtypes="float").to_polars()
        cells = cells.with_columns(_with_exact_fractions(cells[:, position], floats[:, position]) for position in data)
    cells = cells.with_columns(from_days(pl.col(str(position)), shift) for position in times)
    yield from read_rows(cells.with_row_index("line", 1).slice(at + 1), header, keys, wanted)
