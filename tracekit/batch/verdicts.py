"""Plain Python applied to frames: once for each distinct combination of facts, and joined back."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tracekit.checks.data import not_recorded
from tracekit.checks.registry import SAID_ONCE, Breach, Check
from tracekit.model import Place, Severity
from tracekit.rules.machine import Machine

_WORDS = {"message": pl.String, "help": pl.String, "rule": pl.String, "rule_file": pl.String, "rule_line": pl.UInt32}
_WHERE = {"run": pl.String, "step": pl.UInt32, "from": pl.String, "state": pl.String}
FINDING_COLUMNS = {"check": pl.String, "severity": pl.String, **_WHERE, "file": pl.UInt32, "line": pl.UInt32, **_WORDS}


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

    def apply(self, check: Check[...], suspects: pl.DataFrame, **facts: Any) -> None:
        """Judge the suspect steps. A fact is an expression, or a column's name. A `visit` gets at most one finding."""
        severity = self.rules.severity(check.name)
        if severity == "off" or suspects.is_empty():
            return
        keys = ["fact", *(f"fact {name}" for name in facts)]
        suspects = suspects.with_columns(**dict(zip(keys, [True, *facts.values()], strict=True)))
        distinct = suspects.select(keys).unique()
        verdicts = [check(self.rules, **dict(zip(facts, row[1:], strict=True))) for row in distinct.rows()]
        guilty = distinct.filter(pl.Series([verdict is not None for verdict in verdicts]))
        breaches = guilty.hstack(breach_rows([verdict for verdict in verdicts if verdict]))
        found = suspects.join(breaches, on=keys, nulls_equal=True, maintain_order="left")
        if "visit" in found.columns:
            found = found.filter(pl.col("visit").is_first_distinct() | pl.col("visit").is_null())
        self.add(finding_rows(found, check.name, severity))

    def lacking(self, steps: pl.DataFrame, key: str, place: Place, names: Sequence[str]) -> None:
        """Report the steps that a rule cannot be judged on. If they have `values`, those are for `names`."""
        known = {"values": "values"} if "values" in steps.columns else {}
        first = steps.unique("run", keep="first", maintain_order=True)
        self.apply(not_recorded.given(key=key, lacking=names, place=place), first, subject="state", **known)

    def add(self, findings: pl.DataFrame) -> None:
        self._found.append(findings)

    def findings(self) -> pl.DataFrame:
        found = pl.concat(self._found)
        said = pl.struct("run", "step", "check", "message").is_first_distinct()
        return found.filter(said | ~pl.col("check").is_in(SAID_ONCE))
