"""Finding a named value among text columns. Polars finds most, and `values.value_at` those that it would get wrong."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import pairwise

import polars as pl

from tracekit.frames import places_of
from tracekit.values import as_text, value_at, well_formed

_NO_TEXT = pl.lit(None, pl.String)
_INDEX = re.compile("-?[0-9]{1,9}")
# Polars' JSONPath has no escapes, and takes the first element for an index before the start of a list.
_BEYOND_JSON_PATH = re.compile(r"""^$|['"\\\x00-\x1f]|^-(?!1$)[0-9]+$""")
_LONG_NUMBER = r"\s*-?(?:[0-9.]{17}|[0-9.]+[eE]|0\.0000)"


def column(key: str) -> pl.Expr:
    """The column of a key. The prefix keeps it apart from our own columns, and from being read as a pattern."""
    return pl.col("@" + key)


def first(options: Iterable[pl.Expr | None]) -> pl.Expr | None:
    found = [option for option in options if option is not None]
    return None if not found else found[0] if len(found) == 1 else pl.coalesce(found)


def first_text(options: Iterable[pl.Expr | None]) -> pl.Expr:
    return _NO_TEXT if (found := first(options)) is None else found


def with_keys(rows: pl.DataFrame, keys: Iterable[str]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None, pl.String).alias("@" + key) for key in keys if "@" + key not in rows.columns)


def inside(text: pl.Expr, keys: Sequence[str]) -> pl.Expr:
    """The value at a path in JSON text, as text."""
    return text.map_batches(partial(_values_at, keys=keys), pl.String, is_elementwise=True)


def lookup(columns: Collection[str], path: str) -> pl.Expr | None:
    """The value of `a.b.c`: a key of that name, or inside the JSON of `a.b` or of `a`."""
    nested = (inside(column(key), rest) for key, rest in splits(path) if "@" + key in columns)
    return first([column(path) if "@" + path in columns else None, *nested])


def splits(path: str) -> list[tuple[str, list[str]]]:
    """Each way to read a path as a key and the keys inside it, with the longest key first."""
    keys = path.split(".")
    return [(".".join(keys[:cut]), keys[cut:]) for cut in range(len(keys) - 1, 0, -1)]


def _values_at(texts: pl.Series, keys: Sequence[str]) -> pl.Series:
    """Only the texts that may hold a key are parsed, since a search is many times faster."""
    if texts.null_count() == len(texts):
        return texts
    name = next((key for key in reversed(keys) if key.isidentifier() and key.isascii()), None)
    if name is None:
        return _parsed_at(texts, keys)
    # It may be part of a key with dots, or stand in JSON inside a string. A letter may be written as an escape.
    rows = texts.str.contains(rf'"{name}["\\.]|\.{name}["\\.]|\\u00[3-7]').arg_true()
    return _parsed_at(texts[rows], keys)[places_of(rows, len(texts))] if len(rows) else texts.clear(len(texts))


def _parsed_at(texts: pl.Series, keys: Sequence[str]) -> pl.Series:
    if any(map(_BEYOND_JSON_PATH.search, keys)):
        found, rows = texts.clear(len(texts)), texts.is_not_null().arg_true()
    else:
        path = "".join(f"[{int(key)}]" if _INDEX.fullmatch(key) else f"['{key}']" for key in keys)
        found = texts.str.json_path_match("$" + path)
        rows = pl.DataFrame({"text": texts, "found": found}).select(_is_doubtful(keys)).to_series().arg_true()
    if rows.is_empty():
        return found
    exact = [well_formed(as_text(value_at(text, keys))) for text in texts.gather(rows)]
    return found.scatter(rows, pl.Series(exact, dtype=pl.String))


def _is_doubtful(keys: Sequence[str]) -> pl.Expr:
    """JSONPath rounds numbers, and misses keys with dots, JSON inside strings, and JSON that is not strict."""
    text, found = pl.col("text"), pl.col("found")
    name = next((key for key in reversed(keys) if not _INDEX.fullmatch(key)), "")
    # A key that may be written with escapes cannot be searched for, so any key stands in for it.
    is_plain = name and name.isascii() and "/" not in name
    member = ('[".]' + pl.escape_regex(name) if is_plain else "") + r'\\*"\s*:'
    before_number = member if name == keys[-1] else r"[:,\[]"
    return pl.any_horizontal(
        pl.when(found.is_null()).then(text).str.contains(member + r"\s*[^n\s]" if name else r"^\s*[\[{]"),
        pl.when(found.str.contains("^-?[0-9]+[.e]")).then(text).str.contains(before_number + _LONG_NUMBER),
        pl.when(found.str.contains(r"^[\[{]")).then(text).str.contains(r"[:,\[]" + _LONG_NUMBER),
        *(text.str.contains(f"{key}.{after}", literal=True) for key, after in pairwise(keys)),
    )
