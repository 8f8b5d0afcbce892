"""Finding a named value among text columns."""

from collections.abc import Collection, Iterable

import polars as pl


def column(key: str) -> pl.Expr:
    """The column of a key. The prefix keeps it apart from our own columns, and from being read as a pattern."""
    return pl.col("@" + key)


def first(options: Iterable[pl.Expr | None]) -> pl.Expr | None:
    found = [option for option in options if option is not None]
    return None if not found else found[0] if len(found) == 1 else pl.coalesce(found)


def inside(text: pl.Expr, path: str) -> pl.Expr:
    """The value at a dotted path in JSON text."""
    parts = (part.replace("\\", "").replace("'", "") for part in path.split("."))
    return text.str.json_path_match("$" + "".join(f"[{part}]" if part.isdigit() else f"['{part}']" for part in parts))


def lookup(columns: Collection[str], path: str) -> pl.Expr | None:
    """The value of `a.b.c`: a key of that name, or inside the JSON of `a.b` or of `a`."""
    cuts = [index for index, letter in enumerate(path) if letter == "."]
    nested = (inside(column(path[:cut]), path[cut + 1 :]) for cut in reversed(cuts) if "@" + path[:cut] in columns)
    return first([column(path) if "@" + path in columns else None, *nested])
