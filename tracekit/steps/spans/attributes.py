"""A dialect's sources and marks as expressions over a batch of spans."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from operator import and_, attrgetter, or_
from typing import Any

import msgspec
import polars as pl

from tracekit.frames import places_of
from tracekit.steps.columns import column, first_text, inside
from tracekit.steps.dialects import DIALECTS, declared
from tracekit.steps.dialects.dialect import SPAN_NAME, At, Like, Marks, Source
from tracekit.values import as_text

ALWAYS_READ = ("node", "visit", "round", "call_id", "continues", "batch", "conversation", "actor", "model")
_TRUE, _FALSE = pl.lit(True), pl.lit(False)
_PLAIN = frozenset({str, int})


class Attributes:
    """What the batch has no column for drops out, and costs nothing."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._columns = set(rows.columns)
        self._keys = {"", SPAN_NAME, *(name[1:] for name in self._columns if name.startswith("@"))}

    def value(self, source: Source) -> pl.Expr | None:
        at = source if isinstance(source, At) else At(source)
        if at.key not in self._keys or at.beside not in self._keys:
            return None
        if at == At(at.key, at.path) and at.key + at.path in self._columns:
            return pl.col(at.key + at.path)
        text = pl.col("name") if at.key == SPAN_NAME else column(at.key)
        if at.beside:
            text = pl.when(column(at.beside).is_not_null()).then(text)
        if at.having:
            text = pl.when(text.str.contains(at.having)).then(text)
        if at.path:
            text = text.str.json_path_match(at.path) if at.path[0] == "$" else inside(text, at.path.split("."))
        return text.str.extract(at.pattern) if at.pattern else text

    def first(self, sources: Iterable[Source]) -> pl.Expr:
        return first_text(map(self.value, sources))

    def of(self, field: str) -> pl.Expr:
        """The value that a field of the dialects points at."""
        return self.first(declared(field))

    def marked(self, field: str) -> pl.Expr:
        return self.any(declared(field))

    def holds(self, marks: Marks) -> pl.Expr | None:
        tests = []
        for source, expected in marks.items():
            text = self.value(source)
            if text is None:
                if expected is not False:
                    return None
            elif isinstance(expected, bool):
                tests.append(text.is_not_null() == expected)
            elif isinstance(expected, Like):
                tests.append(text.str.contains(expected.pattern))
            else:
                tests.append(text == expected if isinstance(expected, str) else text.is_in(expected))
        return reduce(and_, tests).fill_null(False) if tests else _TRUE

    def any(self, options: Sequence[Marks]) -> pl.Expr:
        tests = [test for marks in options if (test := self.holds(marks)) is not None]
        return reduce(or_, tests) if tests else _FALSE


def decoded(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with plain text in place of texts that were written as JSON, and with the members of small objects."""
    for prefix, marks in declared("encoded"):
        names = [name for name in rows.columns if name.startswith("@" + prefix)]
        if names and (is_encoded := Attributes(rows).holds(marks)) is not None:
            texts = {name: pl.col(name) for name in names}
            rows = rows.with_columns(
                pl.when(is_encoded & text.str.starts_with('"'))
                .then(text)
                .str.json_path_match("$")
                .fill_null(text)
                .alias(name)
                for name, text in texts.items()
            )
    return rows.hstack([each for key in _member_paths() if "@" + key in rows.columns for each in _members(rows, key)])


@cache
def _member_paths() -> dict[str, list[str]]:
    """The attributes of which several members are read on every span, such as `$.thread_id`."""
    amounts = [source for dialect in DIALECTS for listed in dialect.usage.values() for source in listed]
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for at in [*declared(*ALWAYS_READ), *amounts]:
        if isinstance(at, At) and at == At(at.key, at.path) and re.fullmatch(r"\$\.\w+", at.path):
            paths[at.key].add(at.path)
    return {key: sorted(own) for key, own in paths.items() if len(own) > 1}


def _members(rows: pl.DataFrame, key: str) -> list[pl.Series]:
    """Polars would parse each object again for each member."""
    decode = _decoder(key)
    absent = decode("{}")

    def parsed(text: str) -> msgspec.Struct:
        try:
            return decode(text)
        except (ValueError, RecursionError):
            return absent

    texts = rows["@" + key]
    places = places_of(texts.is_not_null().arg_true(), len(texts))
    objects = list(map(parsed, texts.drop_nulls().to_list()))
    columns = []
    for path in _member_paths()[key]:
        values = map(attrgetter(path.removeprefix("$.")), objects)
        plain = [each if each is None else str(each) if type(each) in _PLAIN else as_text(each) for each in values]
        columns.append(pl.Series(key + path, plain, pl.String)[places])
    return columns


@cache
def _decoder(key: str) -> Callable[[str], msgspec.Struct]:
    members = [(path.removeprefix("$."), Any, None) for path in _member_paths()[key]]
    return msgspec.json.Decoder(msgspec.defstruct("Members", members, gc=False)).decode
