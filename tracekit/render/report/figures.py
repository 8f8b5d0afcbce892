"""The frames of the analyses, as tables with bars and as a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tracekit.render.formatting import cell, commonest, fold_loops

_MAX_ROWS = 40
_MAX_SIDE = 12
_MAX_MATRICES = 8
_LEFT_OUT = ("input_tokens", "output_tokens")
_HEADS = {"total_ms": "total time", "silent_ms": "silent for", "priced": "runs with a cost"}


@dataclass(frozen=True)
class ReportRow:
    cells: dict[str, str]
    bar: float | None
    """Its length, as a share of the longest."""


@dataclass(frozen=True)
class ReportTable:
    heads: dict[str, str]
    numbers: Sequence[str]
    bar: str | None
    rows: Sequence[ReportRow]
    left_out: int

    def column(self, name: str) -> list[str]:
        return [row.cells[name] for row in self.rows]


@dataclass(frozen=True)
class FailureMatrix:
    group: str | None
    good: Sequence[str]
    failing: Sequence[str]
    counts: dict[tuple[str, str], int]
    left_out: int
    """The runs that fall in no cell that is shown."""


def table(frame: pl.DataFrame, measure: str | None = None, most: int = _MAX_ROWS) -> ReportTable:
    """A column with no value is left out. `measure` is the column that ranks the rows, and gets a bar."""
    names = [name for name in frame.columns if frame[name].count() and name not in _LEFT_OUT]
    shown = frame.head(most)
    if measure and len(frame) > most:
        ranked = frame.with_row_index().sort(measure, descending=True, nulls_last=True, maintain_order=True)
        # Groups take turns, so that a large one does not fill the table.
        if "group" in frame.columns:
            ranked = ranked.sort(pl.int_range(pl.len()).over("group"), maintain_order=True)
        shown = ranked.head(most).sort("index")
    longest = shown.select(pl.col(measure).max()).item() if measure else None
    rows = [
        ReportRow(
            {name: " > ".join(fold_loops(row[name])) if name == "path" else cell(name, row[name]) for name in names},
            row[measure] / longest if measure and longest and row[measure] else None,
        )
        for row in shown.rows(named=True)
    ]
    heads = {name: _HEADS.get(name, name.removesuffix("_ms").replace("_", " ")) for name in names}
    numbers = [name for name in names if frame[name].dtype.is_numeric()]
    return ReportTable(heads, numbers, measure, rows, len(frame) - len(shown))


def alternate_measures(outliers: pl.DataFrame) -> pl.DataFrame:
    """Alternates the measures, so that slow runs do not hide expensive ones. `reason` already has the numbers."""
    turn = pl.int_range(pl.len()).over(pl.col("^(group|measure)$"))
    return outliers.sort(turn, maintain_order=True).drop("measure", "value", "typical")


def matrices(failures: pl.DataFrame) -> tuple[list[FailureMatrix], int]:
    """One for each group, the largest first, and the number of groups that are left out."""
    if "group" not in failures.columns:
        failures = failures.with_columns(group=pl.lit(None, pl.String))
    parts = sorted(failures.partition_by("group"), key=lambda part: -int(part["runs"].sum()))
    return [_matrix(part) for part in parts[:_MAX_MATRICES]], len(parts[_MAX_MATRICES:])


def _matrix(failures: pl.DataFrame) -> FailureMatrix:
    good, failing = (commonest(failures, side, "runs")[:_MAX_SIDE] for side in ("last_good", "first_failing"))
    cells = failures.select("last_good", "first_failing", "runs").rows()
    counts = {(last, first): runs for last, first, runs in cells if last in good and first in failing}
    return FailureMatrix(
        failures["group"][0], good, failing, counts, int(failures["runs"].sum()) - sum(counts.values())
    )
