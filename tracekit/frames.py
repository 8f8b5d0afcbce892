"""Small operations on Polars columns that several stages need."""

import polars as pl
from polars.datatypes import DataType, DataTypeClass

Dtype = DataType | DataTypeClass


def positions(size: int) -> pl.Series:
    return pl.int_range(size, dtype=pl.UInt32, eager=True)


def places_of(rows: pl.Series, size: int) -> pl.Series:
    """For each of `size` rows, its place in `rows`, or null. Gathering by it spreads a short column over a long one."""
    return pl.Series(dtype=pl.UInt32).extend_constant(None, size).rechunk().scatter(rows, positions(len(rows)))


def total(column: str) -> pl.Expr:
    """A sum that is unknown, and not 0, when no value is known."""
    return pl.when(pl.col(column).count() > 0).then(pl.col(column).sum()).alias(column)


def has_any(frame: pl.DataFrame, column: str) -> bool:
    return column in frame.columns and frame[column].null_count() < len(frame)
