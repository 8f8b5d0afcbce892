"""Plain Python applied to frames: once for each distinct combination of facts, and joined back."""

from collections.abc import Callable
from typing import Any

import polars as pl

from tracekit.checks.registry import Breach, Check
from tracekit.frames import Dtype
from tracekit.model import Severity
from tracekit.rules.machine import Machine

_WORDS = {"message": pl.String, "help": pl.String, "rule": pl.String, "rule_file": pl.String, "rule_line": pl.UInt32}
_WHERE = {"run": pl.String, "step": pl.UInt32, "from": pl.String, "state": pl.String}
FINDING_COLUMNS = {"check": pl.String, "severity": pl.String, **_WHERE, "file": pl.UInt32, "line": pl.UInt32, **_WORDS}


def per_distinct(frame: pl.DataFrame, fact: Callable[..., object], dtype: Dtype, *columns: str) -> pl.Series:
    """`fact` of the columns' values, for each row."""
    keys = frame.select(columns)
    distinct = keys.unique()
    facts = distinct.with_columns(pl.Series("fact", [fact(*row) for row in distinct.rows()], dtype))
    return keys.join(facts, on=columns, how="left", nulls_equal=True, maintain_order="left")["fact"]


def finding_rows(where: pl.DataFrame, check: str, severity: Severity) -> pl.DataFrame:
    where = where.with_columns(check=pl.lit(check), severity=pl.lit(severity))
    present = set(where.columns)
    return where.select(
        (pl.col(name) if name in present else pl.lit(None)).cast(kind).alias(name)
        for name, kind in FINDING_COLUMNS.items()
    )


def breach_rows(breaches: list[Breach]) -> pl.DataFrame:
    rows = [(each.message, each.help, each.rule, *(each.place or (None, None))) for each in breaches]
    plain = [tuple(str(value) if isinstance(value, str) else value for value in row) for row in rows]
    return pl.DataFrame(plain, _WORDS, orient="row")


class Judge:
    """Gathers the findings of one set of rules."""

    def __init__(self, rules: Machine) -> None:
        self.rules = rules
        self._found = [pl.DataFrame(schema=FINDING_COLUMNS)]

    def apply(self, check: Check[...], suspects: pl.DataFrame, *, once_per_run: bool = False, **facts: Any) -> None:
        """Judge each of the suspect steps. A fact is an expression, or the name of a column."""
        severity = self.rules.severity(check.name)
        if severity == "off" or suspects.is_empty():
            return
        keys = [f"fact {name}" for name in facts]
        suspects = suspects.with_columns(**dict(zip(keys, facts.values(), strict=True)))
        distinct = suspects.select(keys).unique()
        verdicts = [check(self.rules, **dict(zip(facts, row, strict=True))) for row in distinct.rows()]
        guilty = distinct.filter(pl.Series([verdict is not None for verdict in verdicts]))
        breaches = guilty.hstack(breach_rows([verdict for verdict in verdicts if verdict]))
        found = suspects.join(breaches, on=keys, nulls_equal=True, maintain_order="left")
        if once_per_run:
            found = found.unique(["run", "rule_file", "rule_line", "rule"], keep="first", maintain_order=True)
        self._found.append(finding_rows(found, check.name, severity))

    def findings(self) -> pl.DataFrame:
        return pl.concat(self._found)
