"""The figures at the top of the page, and the frames of the analyses as tables with bars and as a matrix."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from tracekit.render.formatting import SCORE_HEADS, cell, fold_loops, main_failures
from tracekit.render.report.filters import LONGEST_NAME, pair
from tracekit.wording import count, duration, money, percent

_MAX_ROWS = 40
_MAX_SIDE = 12
_MAX_MATRICES = 8
_LEFT_OUT = ("input_tokens", "output_tokens")
_HEADS = SCORE_HEADS | {"total_ms": "total time", "silent_ms": "silent for", "priced": "runs with a cost"}
_HEADS |= {"passed_share": "of passed", "failed_share": "of failed", "failure_rate": "ended on a failure"}
_HEADS |= {"peak_concurrency": "most at once", "outcome": "ending"}
# Only the rules and the score can be green: a run that ends normally may still be wrong.
_SHARES = {
    "rules": {
        "broke": ("broke a rule", "error"),
        "unjudged": ("could not be judged", "error"),
        "accepted": ("had only accepted errors", "accepted"),
        "warned": ("had only warnings", "warning"),
        "kept": ("had no finding", "good"),
    },
    "score": {"failed": ("failed", "error"), "passed": ("passed", "good"), "none": ("had no score", "unfinished")},
    "outcome": {
        "failed": ("ended on a failure", "error"),
        "unfinished": ("did not finish", "warning"),
        "paused": ("paused", "unfinished"),
        "succeeded": ("ended normally", "plain"),
    },
}


Query = dict[str, str]
"""The keys of the address that list some runs."""


class TableCell(NamedTuple):
    text: str
    value: object
    """What it sorts by."""
    query: Query | None


class ReportTable(NamedTuple):
    heads: dict[str, str]
    numbers: Sequence[str]
    bar: str | None
    rows: Sequence[tuple[dict[str, TableCell], float | None]]
    """The cells, and the length of the bar as a share of the longest."""
    left_out: int

    def column(self, name: str) -> list[str]:
        return [str(cells[name].value) for cells, _ in self.rows]


class RunShare(NamedTuple):
    """One part of a bar that divides all the runs."""

    words: str
    tone: str
    runs: int
    query: Query


class FailureMatrix(NamedTuple):
    group: str | None
    good: Sequence[str]
    failing: Sequence[str]
    counts: dict[tuple[str, str], int]
    left_out: int
    """The runs that fall in no cell that is shown."""


def table(
    frame: pl.DataFrame,
    measure: str | None = None,
    most: int = _MAX_ROWS,
    queries: Callable[[dict[str, Any]], dict[str, Query]] = lambda row: {},
    last: Sequence[Mapping[str, Any]] = (),
) -> ReportTable:
    """A column with no value is left out. `measure` is the column that ranks the rows, and gets a bar.

    `queries` gives the runs behind a row's cells. The rows in `last` are always shown, and lead to no runs.
    """
    names = [name for name in frame.columns if frame[name].count() and name not in _LEFT_OUT]
    shown = frame.head(most)
    if measure and len(frame) > most:
        ranked = frame.with_row_index().sort(measure, descending=True, nulls_last=True, maintain_order=True)
        # Groups take turns, so that a large one does not fill the table.
        if "group" in frame.columns:
            ranked = ranked.sort(pl.int_range(pl.len()).over("group"), maintain_order=True)
        shown = ranked.head(most).sort("index")
    linked = [(row, queries(row)) for row in shown.rows(named=True)] + [(dict(row), {}) for row in last]
    sizes = [row.get(measure) or 0 if measure else 0 for row, _ in linked]
    rows = [
        ({name: _cell(name, row, behind.get(name)) for name in names}, size / max(sizes) if size else None)
        for (row, behind), size in zip(linked, sizes, strict=True)
    ]
    heads = {name: _HEADS.get(name, name.removesuffix("_ms").replace("_", " ")) for name in names}
    numbers = [name for name in names if frame[name].dtype.is_numeric()]
    return ReportTable(heads, numbers, measure, rows, len(frame) - len(shown))


def _cell(name: str, row: dict[str, Any], query: Query | None) -> TableCell:
    value = row.get(name)
    text = " > ".join(fold_loops(row[name])) if name == "path" else cell(name, value)
    if query is not None and row.get("group") is not None:
        query = query | {"group": row["group"][:LONGEST_NAME]}
    return TableCell(text, value, query if value else None)


def of_state(row: dict[str, Any]) -> dict[str, Query]:
    return _of_steps({"state": row["state"][:LONGEST_NAME]}, "state", "visits")


def of_move(row: dict[str, Any]) -> dict[str, Query]:
    return _of_steps({end: row[end][:LONGEST_NAME] for end in ("from", "to")}, "to", "count")


def _of_steps(query: Query, *columns: str) -> dict[str, Query]:
    flags = {"errors": "failed", "retries": "retried", "illegal": "illegal"}
    return dict.fromkeys(columns, query) | {column: query | {flag: "1"} for column, flag in flags.items()}


def of_error(row: dict[str, Any]) -> dict[str, Query]:
    query = {"error": pair(row["state"], row["message"])}
    return {"count": query, "runs": query}


def of_path(row: dict[str, Any], paths: Sequence[str]) -> dict[str, Query]:
    query = {"path": str(paths.index(row["path"]))}
    return {"runs": query, "failure_rate": query | {"outcome": "failed"}}


def of_feature(row: dict[str, Any], has_scores: bool) -> dict[str, Query]:
    query = {"feature": row["feature"][:LONGEST_NAME]}
    sides = ("passed", "failed") if has_scores else ()
    return {"feature": query} | {f"{side}_share": query | {"score": side} for side in sides}


def of_task(row: dict[str, Any]) -> dict[str, Query]:
    query = {"task": row["task"]}
    return {"task": query, "passes": query | {"score": "passed"}}


def of_group(row: dict[str, Any]) -> dict[str, Query]:
    return {"runs": {}, "retries": {"retried": "1"}}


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


def shares(filters: pl.DataFrame) -> dict[str, list[RunShare]]:
    """How the runs divide by the rules, their score and their ending. A part that is not known is empty."""
    totals = filters.filter(pl.col("key").is_in(list(_SHARES))).select("key", "value", "total")
    runs = {(key, value): total for key, value, total in totals.rows()}
    return {
        key: [RunShare(*said, runs[key, value], {key: value}) for value, said in parts.items() if (key, value) in runs]
        for key, parts in _SHARES.items()
    }


def rates(runs: pl.DataFrame) -> list[tuple[str, str, str, Query]]:
    """Each with a label, a value and a detail. What the traces do not record is left out, not shown as zero."""
    size = len(runs)
    shown: list[tuple[str, str, str, Query]] = [("Runs", f"{size:,}", count(int(runs["steps"].sum()), "step"), {})]
    if not size:
        return shown
    retried, retries = int((runs["retries"] > 0).sum()), count(int(runs["retries"].sum()), "retry", "retries")
    shown.append(("Need a retry", percent(retried / size), retries, {"retried": "1"}))
    median, slow = (runs["duration_ms"].quantile(share, "linear") for share in (0.5, 0.95))
    if median is not None and slow is not None:
        shown.append(("Median time", duration(median), f"p95 {duration(slow)}", {"sort": "-time"}))
    if known := runs["tokens"].count():
        tokens = int(runs["tokens"].sum())
        shown.append(("Tokens", f"{tokens:,}", f"{tokens / known:,.0f} a run", {"sort": "-tokens"}))
    if known := runs["cost"].count():
        cost = float(runs["cost"].sum())
        shown.append(("Cost", money(cost), f"{money(cost / known)} a run", {"sort": "-cost"}))
    return shown
