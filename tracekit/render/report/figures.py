"""The figures at the top of the page, and the frames of the analyses as tables with bars and as a matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tracekit.render.formatting import SCORE_HEADS, cell, fold_loops, main_failures
from tracekit.wording import count, duration, money, percent

_MAX_ROWS = 40
_MAX_SIDE = 12
_MAX_MATRICES = 8
_LEFT_OUT = ("input_tokens", "output_tokens")
_HEADS = SCORE_HEADS | {"total_ms": "total time", "silent_ms": "silent for", "priced": "runs with a cost"}


class ReportTable(NamedTuple):
    heads: dict[str, str]
    numbers: Sequence[str]
    bar: str | None
    rows: Sequence[tuple[dict[str, str], float | None]]
    """The cells, and the length of the bar as a share of the longest."""
    left_out: int

    def column(self, name: str) -> list[str]:
        return [cells[name] for cells, _ in self.rows]


class FailureMatrix(NamedTuple):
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
        (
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
    good, failing, shown = main_failures(failures, _MAX_SIDE, _MAX_SIDE)
    counts = {(last, first): runs for last, first, runs in shown.select("last_good", "first_failing", "runs").rows()}
    left_out = int(failures["runs"].sum()) - sum(counts.values())
    return FailureMatrix(failures["group"][0], good, failing, counts, left_out)


def outcomes(runs: pl.DataFrame) -> dict[str, int]:
    counts = dict(runs["outcome"].value_counts().rows())
    return {name: counts[name] for name in ("succeeded", "failed", "paused", "unfinished") if name in counts}


def rates(runs: pl.DataFrame, checked: bool) -> list[tuple[str, str, str]]:
    """Each with a label, a value and a detail. What the traces do not record is left out, not shown as zero."""
    size = len(runs)
    shown = [("Runs", f"{size:,}", count(int(runs["steps"].sum()), "step"))]
    if not size:
        return shown
    if scored := runs["passed"].count():
        passed = int(runs["passed"].sum())
        shown.append(("Pass by score", percent(passed / scored), f"{passed:,} passed, {scored - passed:,} failed"))
    if checked:
        bad = int((runs["errors"] > 0).sum())
        shown.append(("Break the rules", percent(bad / size), count(bad, "run")))
    retried = int((runs["retries"] > 0).sum())
    shown.append(("Need a retry", percent(retried / size), count(int(runs["retries"].sum()), "retry", "retries")))
    median, slow = (runs["duration_ms"].quantile(share, "linear") for share in (0.5, 0.95))
    if median is not None and slow is not None:
        shown.append(("Median time", duration(median), f"p95 {duration(slow)}"))
    if known := runs["tokens"].count():
        tokens = int(runs["tokens"].sum())
        shown.append(("Tokens", f"{tokens:,}", f"{tokens / known:,.0f} a run"))
    if known := runs["cost"].count():
        cost = float(runs["cost"].sum())
        shown.append(("Cost", money(cost), f"{money(cost / known)} a run"))
    return shown
