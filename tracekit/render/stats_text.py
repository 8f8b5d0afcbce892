"""Figures as tables of text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from tracekit.render.stats_words import cell, commonest, main_states, path_lines
from tracekit.render.style import Style, short_id, table
from tracekit.wording import count, money, percent

Totals = Mapping[str, Any]
_MOST_ROWS = 40
_MOST_GROUPS = 31  # A month of days.
_MOST_COLUMNS = 6
_MOST_OF_A_MEASURE = 10
_PATH_WIDTH = 66
_HEADS = {"total_ms": "total", "duration_ms": "time", "peak_concurrency": "peak", "failure_rate": "failed"}


def stats_text(
    summary: Totals, views: Mapping[str, pl.DataFrame], groups: Sequence[Totals], by: str | None, paint: Style
) -> str:
    """The views under the totals, a group at a time if they are split."""
    parts = [[paint(f"{_totals(summary)}; level {summary['level']}", "bold")]]
    for totals in groups[:_MOST_GROUPS]:
        group = totals["group"]
        own = {view: frame.filter(pl.col("group") == group) for view, frame in views.items()}
        first, *rest = _tables(own, totals, paint)
        parts += [[paint(f"{by} = {group}", "guide"), _totals(totals), *first], *rest]
    parts += [_more(len(groups), _MOST_GROUPS, "group")] if groups else _tables(views, summary, paint)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _totals(summary: Totals) -> str:
    parts = [count(summary["runs"], "run"), count(summary["steps"], "step")]
    parts.append(count(summary["retries"], "retry", "retries"))
    if summary.get("refused"):
        parts.append(f"{summary['refused']:,} refused")
    if summary["tokens"] is not None:
        split = [
            f"{summary[f'{way}put_tokens']:,} {way}" for way in ("in", "out") if summary[f"{way}put_tokens"] is not None
        ]
        parts.append(count(summary["tokens"], "token") + (f" ({', '.join(split)})" if split else ""))
    if summary["cost"] is not None:
        priced = summary.get("priced", summary["runs"])
        parts.append(money(summary["cost"]) + f" for {priced:,} of them" * (priced < summary["runs"]))
    return ", ".join(parts)


def _more(rows: int, shown: int, noun: str) -> list[str]:
    return [f"... and {count(rows - shown, 'more ' + noun)}; --format json lists them all"] if rows > shown else []


def _tables(views: Mapping[str, pl.DataFrame], summary: Totals, paint: Style) -> list[list[str]]:
    alone = len(views) == 1
    writers: dict[str, Callable[[pl.DataFrame, Style], list[str]]] = {
        "states": lambda states, paint: _states(states, summary, paint, spread=alone),
        "transitions": lambda moves, paint: _moves(moves, paint, usage=alone),
        "paths": _paths,
        "failures": _failures,
        "outliers": _outliers,
        "runs": _runs,
    }
    return [
        (writers[view](frame, paint) if len(frame) or view == "states" else []) or ([f"no {view}"] if alone else [])
        for view, frame in views.items()
    ]


def _table(paint: Style, rows: Sequence[Totals], columns: Sequence[str], left: Sequence[int] = (0,)) -> list[str]:
    heads = [_HEADS.get(name, name.removesuffix("_ms")) for name in columns]
    return table(paint, heads, [[cell(name, row.get(name)) for name in columns] for row in rows], left)


def _states(states: pl.DataFrame, summary: Totals, paint: Style, spread: bool) -> list[str]:
    rows = [*main_states(states, _MOST_ROWS).rows(named=True), *_in_no_step(summary, states)]
    times = ["total_ms", "share", "p50_ms", "p95_ms", *(["max_ms", "peak_concurrency"] if spread else [])]
    columns = ["state", "visits", "retries", "errors", *times, "tokens", "cost"]
    return [*_table(paint, rows, columns), *_more(len(states), _MOST_ROWS, "state")] if rows else []


def _in_no_step(summary: Totals, states: pl.DataFrame) -> list[Totals]:
    inside = states.select(pl.col("tokens", "cost", "total_ms").sum()).row(0, named=True)
    between = summary["between_steps_ms"] or 0
    tokens = (summary["tokens"] or 0) - inside["tokens"]
    cost = round((summary["cost"] or 0) - inside["cost"], 6)
    time = {"total_ms": between, "share": between / (between + inside["total_ms"])} if between else {}
    return [{"state": "(in no step)", "tokens": tokens or None, "cost": cost or None, **time}] if time or tokens else []


def _moves(moves: pl.DataFrame, paint: Style, usage: bool) -> list[str]:
    faults = ("illegal", "retries", "errors")
    shown = moves[:_MOST_ROWS].with_columns(pl.col(faults).replace(0, None), move=pl.format("{} -> {}", "from", "to"))
    columns = ["move", "count", *faults, *(["total_ms", "tokens", "cost"] if usage else [])]
    return [*_table(paint, shown.rows(named=True), columns), *_more(len(moves), _MOST_ROWS, "move")]


def refusals_text(refusals: pl.DataFrame, paint: Style) -> str:
    rows = [[state, check, f"{times:,}"] for state, check, times in refusals.head(_MOST_ROWS).rows()]
    lines = table(paint, ["refused", "by", "count"], rows, left=(0, 1))
    return "\n".join([*lines, *_more(len(refusals), _MOST_ROWS, "refusal")])


def _paths(paths: pl.DataFrame, paint: Style) -> list[str]:
    rows = []
    for row in paths.head(_MOST_ROWS // 2).rows(named=True):
        first, *rest = path_lines(row["path"], _PATH_WIDTH, 4)
        rows += [row | {"example": short_id(row["example"]), "path": first}, *({"path": f"  {line}"} for line in rest)]
    columns = ["runs", "share", "p50_ms", "p95_ms", "failure_rate", "example", "path"]
    return [*_table(paint, rows, columns, left=(5, 6)), *_more(len(paths), _MOST_ROWS // 2, "path")]


def _failures(failures: pl.DataFrame, paint: Style) -> list[str]:
    goods = commonest(failures, "last_good", "runs")[:_MOST_ROWS]
    failings = commonest(failures, "first_failing", "runs")[:_MOST_COLUMNS]
    shown = failures.filter(pl.col("last_good").is_in(goods), pl.col("first_failing").is_in(failings))
    runs = {(good, failing): f"{n:,}" for good, failing, n in shown.select("last_good", "first_failing", "runs").rows()}
    rows = [[good, *(runs.get((good, each), ".") for each in failings)] for good in goods if good in shown["last_good"]]
    top = failures.row(0, named=True)
    wrong, share = failures.select(pl.sum("runs", "share")).row(0)
    return [
        f"{count(wrong, 'run')} went wrong ({percent(round(share, 6))})",
        *table(paint, ["last good \\ first failing", *failings], rows),
        *_more(len(failures), len(shown), "pair"),
        paint(f"commonest: {top['last_good']} -> {top['first_failing']}, as in run {short_id(top['example'])}"),
    ]


def _outliers(outliers: pl.DataFrame, paint: Style) -> list[str]:
    shown = outliers.filter(pl.int_range(pl.len()).over("measure") < _MOST_OF_A_MEASURE)
    rows = [[short_id(run), reason] for run, reason in shown.select("run", "reason").rows()]
    return [*table(paint, ["run", "reason"], rows, left=(0, 1)), *_more(len(outliers), len(shown), "outlier")]


def _runs(runs: pl.DataFrame, paint: Style) -> list[str]:
    shown = runs.head(_MOST_ROWS).rename({"errors": "error findings"})
    rows = [row | {"run": short_id(row["run"])} for row in shown.rows(named=True)]
    columns = ["run", "outcome", "steps", "retries", "error findings", "duration_ms", "tokens", "cost"]
    return [*_table(paint, rows, columns, left=(0, 1)), *_more(len(runs), _MOST_ROWS, "run")]
