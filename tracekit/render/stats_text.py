"""Figures as tables of text."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from tracekit.render.paint import Paint, table
from tracekit.wording import count, duration, money, percent

_MOST_ROWS = 40


def cell(value: float | None, spell: Callable[[Any], str] = "{:,}".format) -> str:
    return "" if value is None else spell(value)


def stats_text(summary: Mapping[str, Any], states: pl.DataFrame, moves: pl.DataFrame, paint: Paint) -> str:
    parts = [[paint(headline(summary), "bold")], _states(summary, states, paint), _moves(moves, paint)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def headline(summary: Mapping[str, Any]) -> str:
    parts = [
        count(summary["runs"], "run"),
        count(summary["steps"], "step"),
        count(summary["retries"], "retry", "retries"),
    ]
    if summary["tokens"] is not None:
        split = [
            f"{summary[f'{way}put_tokens']:,} {way}" for way in ("in", "out") if summary[f"{way}put_tokens"] is not None
        ]
        parts.append(count(summary["tokens"], "token") + (f" ({', '.join(split)})" if split else ""))
    if summary["cost"] is not None:
        parts.append(money(summary["cost"]))
    return f"{', '.join(parts)}; level {summary['level']}"


def more(frame: pl.DataFrame, noun: str) -> list[str]:
    left_out = len(frame) - _MOST_ROWS
    return [f"... and {count(left_out, 'more ' + noun)}; --format json lists them all"] if left_out > 0 else []


def _states(summary: Mapping[str, Any], states: pl.DataFrame, paint: Paint) -> list[str]:
    largest = states.with_row_index().top_k(_MOST_ROWS, by=["total_ms", "visits"]).sort("index")
    rows = [
        [
            row["state"],
            *(cell(row[name]) for name in ("visits", "retries", "errors")),
            cell(row["total_ms"], duration),
            cell(row["share"], percent),
            *(cell(row[name], duration) for name in ("p50_ms", "p95_ms")),
            cell(row["tokens"]),
            cell(row["cost"], money),
        ]
        for row in largest.rows(named=True)
    ]
    inside = states.select(pl.col("tokens", "cost", "total_ms").sum()).row(0, named=True)
    between = summary["between_steps_ms"] or 0
    tokens = (summary["tokens"] or 0) - inside["tokens"]
    cost = round((summary["cost"] or 0) - inside["cost"], 6)
    if between or tokens:
        time = [duration(between), percent(between / (between + inside["total_ms"]))] if between else ["", ""]
        rows.append(["(in no step)", "", "", "", *time, "", "", cell(tokens or None), cell(cost or None, money)])
    heads = ["state", "visits", "retries", "errors", "total", "share", "p50", "p95", "tokens", "cost"]
    return [*table(paint, heads, rows), *more(states, "state")] if rows else []


def _moves(moves: pl.DataFrame, paint: Paint) -> list[str]:
    rows = [
        [
            f"{row['from']} -> {row['to']}",
            cell(row["count"]),
            *(cell(row[name] or None) for name in ("illegal", "retries", "errors")),
        ]
        for row in moves.head(_MOST_ROWS).rows(named=True)
    ]
    return (
        [*table(paint, ["move", "count", "illegal", "retries", "errors"], rows), *more(moves, "move")] if rows else []
    )
