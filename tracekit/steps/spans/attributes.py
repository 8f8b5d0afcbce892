"""A dialect's sources and marks as expressions over a batch of spans."""

from collections.abc import Iterable, Sequence

import polars as pl

from tracekit.steps.columns import column, first_text, inside
from tracekit.steps.dialects import declared
from tracekit.steps.dialects.dialect import SPAN_NAME, At, Like, Marks, Source


class Attributes:
    """What the batch has no column for drops out, and costs nothing."""

    def __init__(self, rows: pl.DataFrame) -> None:
        self._columns = set(rows.columns)

    def value(self, source: Source) -> pl.Expr | None:
        at = source if isinstance(source, At) else At(source)
        if any(key not in ("", SPAN_NAME) and "@" + key not in self._columns for key in (at.key, at.beside)):
            return None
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
        return pl.all_horizontal(True, *tests).fill_null(False)

    def any(self, options: Sequence[Marks]) -> pl.Expr:
        return pl.any_horizontal(False, *(test for marks in options if (test := self.holds(marks)) is not None))


def decoded(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with plain text in place of the texts that were written as JSON."""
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
    return rows
