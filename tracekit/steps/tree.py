"""Questions about what lies inside what, answered for all rows at once.

Each doubles its reach in every round, so a depth of 10,000 takes 14 rounds.
"""

import polars as pl

from tracekit.frames import positions, repeated


def marked(rows: pl.Series, size: int) -> pl.Series:
    return repeated(False, size, pl.Boolean).scatter(rows.drop_nulls() if rows.has_nulls() else rows, True)


def without_cycles(parent: pl.Series) -> pl.Series:
    """The parents, with each row that is its own ancestor made a root."""
    far = parent
    for _ in range(len(parent).bit_length()):
        if far.null_count() == len(far):
            return parent
        far = far[far]
    return parent.clone().scatter(far.drop_nulls(), None)


def nearest(parent: pl.Series, among: pl.Series) -> pl.Series:
    """For each row, the position of its closest ancestor among some rows."""
    if not among.any():
        return repeated(None, len(parent), parent.dtype).alias(parent.name)
    up, passed_over = parent, ~among.fill_null(False) if among.has_nulls() else ~among
    while (goes_on := passed_over[up]).any():
        up = up[up].zip_with(goes_on, up)  # A null takes the second.
    return up


def nearest_or_self(parent: pl.Series, among: pl.Series) -> pl.Series:
    return positions(len(parent)).zip_with(among, nearest(parent, among))


def holding(parent: pl.Series, held: pl.Series) -> pl.Series:
    """Whether each row has any of some rows inside it."""
    holds, far = marked(parent.filter(held), len(parent)), parent
    while far.null_count() < len(far):
        holds |= marked(far.filter(holds), len(parent))
        far = far[far]
    return holds
