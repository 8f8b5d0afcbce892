"""Questions about what lies inside what, answered for all rows at once.

Each doubles its reach in every round, so a depth of 10,000 takes 14 rounds.
"""

import polars as pl

from tracekit.frames import positions


def marked(rows: pl.Series, size: int) -> pl.Series:
    return pl.repeat(False, size, eager=True).scatter(rows.drop_nulls(), True)


def without_cycles(parent: pl.Series) -> pl.Series:
    """The parents, with each row that is its own ancestor made a root."""
    far = parent
    for _ in range(len(parent).bit_length()):
        if far.null_count() == len(far):
            return parent
        far = far.gather(far)
    return parent.clone().scatter(far.drop_nulls(), None)


def nearest(parent: pl.Series, among: pl.Series) -> pl.Series:
    """For each row, the position of its closest ancestor among some rows."""
    among = among.fill_null(False)
    if not among.any():
        return parent.clear(len(parent))
    up = parent
    while not (settled := among.gather(up).fill_null(True)).all():
        up = up.zip_with(settled, up.gather(up))
    return up


def nearest_or_self(parent: pl.Series, among: pl.Series) -> pl.Series:
    return positions(len(parent)).zip_with(among.fill_null(False), nearest(parent, among))


def holding(parent: pl.Series, held: pl.Series) -> pl.Series:
    """Whether each row has any of some rows inside it."""
    holds, far = marked(parent.filter(held), len(parent)), parent
    while far.null_count() < len(far):
        holds |= marked(far.filter(holds), len(parent))
        far = far.gather(far)
    return holds
