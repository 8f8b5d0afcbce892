"""Tables with typed columns: Polars and pandas frames, and Parquet."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import polars as pl
import polars.selectors as cs

from tracekit.errors import TracekitError
from tracekit.frames import each_row
from tracekit.read.items import EventTable, Fault, Item, Skipped
from tracekit.read.numbers import plain_decimals
from tracekit.read.projection import Projection
from tracekit.read.tables.headers import column_positions, records_format
from tracekit.read.tables.records import read_records
from tracekit.values import as_text

_BATCH_ROWS = 250_000
_BATCH_RECORDS = 5_000
_READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_frame(frame: Any, wanted: Projection, source: str) -> Iterator[Item]:
    """A row's line is its position, from 1."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = _with_index(frame)
        names = [str(name) for name in frame.columns]
        if known := records_format(names, wanted):
            yield from read_records(known, names, _pandas_rows(frame), wanted)
            return
        frame = _from_pandas(frame, wanted, source)
    try:
        yield from _read(frame.lazy(), wanted, source)
    except _READ_ERRORS as error:
        raise TracekitError(f"cannot read the data frame: {_cause(error)}; fix the query that makes it") from None


def read_parquet(content: str | bytes, wanted: Projection, source: str) -> Iterator[Item]:
    try:
        yield from _read(pl.scan_parquet(content, glob=False, hive_partitioning=False), wanted, source)
    except (*_READ_ERRORS, OSError) as error:
        yield Fault(f"the Parquet file is cut off or damaged ({_cause(error)})", None)


def _cause(error: BaseException) -> str:
    return str(error).partition("\n")[0][:120]


def _read(frame: pl.LazyFrame, wanted: Projection, source: str) -> Iterator[Item]:
    names = frame.collect_schema().names()
    if known := records_format(names, wanted):
        yield from read_records(known, names, _polars_rows(frame), wanted)
        return
    keys = column_positions(names, wanted, source)
    if wanted.event_marks.isdisjoint(keys):
        yield Skipped("row", "with no state", frame.select(pl.len()).collect().item(), tuple(names))
        return
    line = 1
    chosen = frame.select(pl.nth(position).alias("@" + key) for key, position in keys.items())
    for rows in chosen.collect_batches(chunk_size=_BATCH_ROWS):
        yield EventTable(pl.DataFrame([_text(column) for column in rows]).with_row_index("line", line))
        line += len(rows)


def _polars_rows(frame: pl.LazyFrame) -> Iterator[tuple[Any, ...]]:
    # Python's times hold no nanoseconds.
    exact = frame.with_columns(cs.datetime().dt.epoch("ns"), cs.float().fill_nan(None))
    rows = (row for batch in exact.collect_batches(chunk_size=_BATCH_RECORDS) for row in each_row(batch))
    return ((line, *row) for line, row in enumerate(rows, 1))


def _pandas_rows(frame: Any) -> Iterator[tuple[Any, ...]]:
    rows = zip(frame.itertuples(index=False, name=None), frame.isna().to_numpy(), strict=True)
    for line, (row, gaps) in enumerate(rows, 1):
        yield (line, *(None if missing else _plain(cell) for cell, missing in zip(row, gaps, strict=True)))


def _plain(value: Any) -> Any:
    """NumPy's arrays as lists, and a library's objects as mappings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _text(column: pl.Series) -> pl.Series:
    dtype, value = column.dtype, pl.first()
    if isinstance(dtype, pl.Datetime):
        text = (value.dt.convert_time_zone("UTC") if dtype.time_zone else value).dt.to_string("%Y-%m-%dT%H:%M:%S%.9fZ")
    elif dtype == pl.Duration:
        text = (value.dt.total_nanoseconds() / 1e6).cast(pl.String) + "ms"
    elif dtype.is_float():
        # One missing value turns a column of whole ids into floats.
        return plain_decimals(column.set(~column.is_finite(), None).cast(pl.String).str.strip_suffix(".0"))
    elif dtype.is_nested() or dtype == pl.Object:
        return pl.Series(column.name, [as_text(each) for each in column.to_list()], pl.String)
    elif dtype == pl.Binary:
        return pl.Series(column.name, [each and _decoded(each) for each in column.replace(b"", None)], pl.String)
    else:
        text = value.cast(pl.String)
    return column.to_frame().select(text).to_series()


def _decoded(data: bytes) -> str:
    """Older writers keep text as bytes, and newer ones keep UUIDs so."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.hex()


def _with_index(frame: Any) -> Any:
    if not hasattr(frame, "iloc"):
        raise TracekitError(f"cannot read a value of type {type(frame).__name__}; give a Polars or pandas frame")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        return frame.reset_index(allow_duplicates=True)
    return frame


def _from_pandas(frame: Any, wanted: Projection, source: str) -> pl.DataFrame:
    """Column by column, since Polars' own conversion needs pyarrow and refuses mixed types."""
    names = [str(name) for name in frame.columns]
    keys = column_positions(names, wanted, source)
    if wanted.event_marks.isdisjoint(keys):
        return pl.DataFrame({name: pl.repeat(None, len(frame), eager=True) for name in names})
    return pl.DataFrame({names[position]: _series(frame.iloc[:, position]) for position in keys.values()})


def _series(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    values = column.to_numpy()
    if values.dtype.kind in "mM":
        return pl.Series(values.astype(values.dtype.kind + "8[ns]"))
    if values.dtype == column.dtype and values.dtype.kind in "biuf":
        return pl.Series(values)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if missing else _cell(value) for value, missing in cells], dtype=pl.String)


def _cell(value: Any) -> str | None:
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds()}s"
    if hasattr(value, "isoformat"):
        return str(value.isoformat())
    value = value.tolist() if hasattr(value, "tolist") else value
    return as_text(value) if isinstance(value, dict | list | tuple | bool | float | Decimal) else str(value)
