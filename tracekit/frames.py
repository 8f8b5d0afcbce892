"""Small operations on Polars columns that several stages need."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from itertools import chain
from typing import Any, cast

import polars as pl
from polars.datatypes import DataType, DataTypeClass

Dtype = DataType | DataTypeClass
_MAX_COMBINATIONS = 1 << 16
_FEW = 32  # For so few rows, copying a shared text costs less than finding it.
_ODD = 0x2545F4914F6CDD1D  # Multiplying by it mixes the bits, and loses none.


def positions(size: int) -> pl.Series:
    return pl.int_range(size, dtype=pl.UInt32, eager=True)


def repeated(value: object, size: int, dtype: Dtype) -> pl.Series:
    """Like indexing in place of `gather`, this runs no query, which is most of the cost for a small input."""
    return pl.Series([value], dtype=dtype).new_from_index(0, size)


def places_of(rows: pl.Series, size: int) -> pl.Series:
    """For each of `size` rows, its place in `rows`, or null. Gathering by it spreads a short column over a long one."""
    return repeated(None, size, pl.UInt32).scatter(rows, positions(len(rows)))


def total(column: str) -> pl.Expr:
    """A sum that is unknown, and not 0, when no value is known."""
    return pl.when(pl.col(column).count() > 0).then(pl.col(column).sum()).alias(column)


def sum_of_known(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    return pl.coalesce(one + other, one, other)


def hashed(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_not_null()).then(value.hash())


def left_join(frame: pl.DataFrame, other: pl.DataFrame, *on: str) -> pl.DataFrame:
    return frame.join(other, on=on, how="left", maintain_order="left")


def changed_where(where: pl.Expr | pl.Series, **changes: pl.Expr | pl.Series) -> list[pl.Expr]:
    return [pl.when(where).then(new).otherwise(pl.col(name)).alias(name) for name, new in changes.items()]


def shared_coalesce(one: pl.Series, other: pl.Series) -> pl.Series:
    """Polars copies each text when it picks between two columns, and not when it gathers from one chunk."""
    return pl.concat([one, other], rechunk=True).gather(positions(len(one)) + one.is_null().cast(pl.UInt32) * len(one))


def shared_rows(frame: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The rows, in which equal texts are one object."""

    def values(column: pl.Series) -> list[Any]:
        if column.dtype != pl.String:
            return column.to_list()
        codes = text_codes(column)
        firsts = codes.arg_unique()
        return list(map(dict(zip(codes[firsts].to_list(), column[firsts].to_list(), strict=True)).get, codes.to_list()))

    return zip(*map(values, frame), strict=True)


def each_row(frame: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    """As `iter_rows`, but several times as fast for long texts."""
    return chain.from_iterable(zip(*(each.to_list() for each in part), strict=True) for part in frame.iter_slices(512))


def text_codes(texts: pl.Series) -> pl.Series:
    """A number for each distinct text. As with ids, a 64-bit hash stands for it, which spares a copy of long texts."""
    return texts.hash()


def has_any(frame: pl.DataFrame, column: str) -> bool:
    return column in frame.columns and frame[column].null_count() < len(frame)


def per_distinct(frame: pl.DataFrame, fact: Callable[..., object], dtype: Dtype, *columns: str) -> pl.Series:
    """`fact` of the columns' values, for each row."""
    if frame.is_empty():
        return pl.Series("fact", [], dtype)
    keys = frame.select(columns)
    if len(keys) > _MAX_COMBINATIONS and (combination := _combination_codes(keys)) is not None:
        rows = combination.arg_unique()
        known = pl.Series("fact", [fact(*row) for row in keys[rows].rows()], dtype)
        return known[places_of(combination[rows], _MAX_COMBINATIONS)][combination]
    numbers, cases = numbered_rows(keys)
    values = shared_rows(cases) if len(cases) > _FEW else cases.rows()
    return pl.Series("fact", [fact(*row) for row in values], dtype)[numbers]


def row_code(width: int) -> pl.Expr:
    """A number for each distinct row of a frame's first columns, as `text_codes` gives for each text."""
    return reduce(lambda code, own: code * _ODD + own, (pl.nth(at).to_physical().hash() for at in range(width)))


def numbered_rows(frame: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's place among the distinct rows, and those in order of appearance."""
    codes = frame.select(row_code(frame.width)).to_series()
    firsts = codes.arg_unique()
    order = codes[firsts].arg_sort()
    return order[codes[firsts[order]].search_sorted(codes)], frame[firsts]


def _combination_codes(keys: pl.DataFrame) -> pl.Series | None:
    """A small number for each combination of names and flags, which avoids a join."""
    if not all(isinstance(kind, pl.Categorical | pl.Enum | pl.Boolean) for kind in keys.dtypes):
        return None
    combination, size = pl.lit(0, pl.UInt32), 1
    for column in keys:
        code = column.to_physical().cast(pl.UInt32)
        absent = cast(int, code.max() or 0) + 1
        combination, size = combination + pl.lit(code).fill_null(absent) * size, size * (absent + 1)
    return pl.select(combination).to_series() if size <= _MAX_COMBINATIONS else None


def without_nulls(json: pl.Expr) -> pl.Expr:
    """JSON objects without their null members, except a first one. Inside a string the quotes would be escaped."""
    return json.str.replace_all(r',"(?:[^"\\]|\\.)*":null', "")


def json_object(members: Mapping[str, pl.Expr]) -> pl.Expr:
    """The values that are not null, as a JSON object; null if there are none."""
    encoded = pl.struct(
        pl.lit(0).alias(""), *(value.alias(name) for name, value in members.items())
    ).struct.json_encode()
    rest = without_nulls(encoded).str.strip_prefix('{"":0')
    return pl.when(rest != "}").then("{" + rest.str.slice(1)) if members else pl.lit(None, pl.String)
