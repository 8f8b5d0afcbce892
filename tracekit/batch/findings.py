"""Breaches as rows of findings."""

from collections.abc import Iterable

import polars as pl

from tracekit.checks.rule import Breach
from tracekit.frames import Dtype

_WORDS = {"message": pl.String, "help": pl.String, "rule": pl.String, "rule_file": pl.String, "rule_line": pl.UInt32}
_WHERE = {"run": pl.String, "step": pl.UInt32, "from": pl.String, "state": pl.String}
FINDING_COLUMNS = {
    "check": pl.String,
    "severity": pl.String,
    **_WHERE,
    "file": pl.UInt32,
    "line": pl.UInt32,
    **_WORDS,
    "rule_name": pl.String,
}
_BREACH: dict[str, Dtype] = {"check": pl.String, **_WORDS, "once": pl.String, "absent": pl.Boolean}


def finding_rows(rows: pl.DataFrame) -> pl.DataFrame:
    present = set(rows.columns)
    return rows.select(
        (pl.col(name) if name in present else pl.lit(None)).cast(kind).alias(name)
        for name, kind in FINDING_COLUMNS.items()
    )


def breach_rows(breaches: Iterable[Breach]) -> pl.DataFrame:
    rows = (
        (each.check.name, each.message, each.help, each.rule, *(each.place or (None, None)), each.once, each.absent)
        for each in breaches
    )
    plain = [tuple(str(value) if isinstance(value, str) else value for value in row) for row in rows]
    return pl.DataFrame(plain, _BREACH, orient="row")
