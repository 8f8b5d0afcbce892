"""What `tracekit stats` prints, in each format."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from tracekit.analyses.metrics import group_totals, refusals, run_counts
from tracekit.analyses.views import analyse, overview, remarks
from tracekit.render.csv_output import csv_text
from tracekit.render.formatting import SCORE_HEADS, cell, main_failures, main_states, path_lines
from tracekit.render.json_output import document, with_iso_times
from tracekit.render.style import Style, and_more, short_id, table
from tracekit.results.results import Results
from tracekit.wording import count, money, percent, visible

Totals = Mapping[str, Any]
_MAX_ROWS, _MAX_PATHS = 40, 20
_MAX_GROUPS = 31  # A month of days.
_MAX_COLUMNS = 6
_MAX_OF_A_MEASURE = 10
_PATH_WIDTH = 66
_HEADS = SCORE_HEADS | {"passed_share": "of passed", "failed_share": "of failed"}
_HEADS |= {"total_ms": "total", "duration_ms": "time", "peak_concurrency": "peak", "failure_rate": "failed"}
_WORDS = {
    "outcomes": {"succeeded": "normally", "failed": "on a failure", "unfinished": "unfinished", "paused": "paused"},
    "rules": {"kept": "with no error finding", "broke": "with errors"},
    "scores": {"passed": "passed", "failed": "failed", "missing": "with no score", "no_number": "not a number"},
}


def stats_output(results: Results, view: str | None, by: str | None, form: str, style: Style) -> str:
    if form == "csv":
        return csv_text(with_iso_times(analyse(results, view or "states")))
    summary, views = overview(results, view)
    refused = refusals(results.main)
    said = [line for name, frame in views.items() for line in remarks(results, name, frame)]
    if form == "json":
        counts = run_counts(results)
        summary |= {"runs_with_errors": counts.pop("rules").get("broke"), **counts, "notes": said}
        views |= {"flaky": analyse(results, "flaky")} if view == "trials" else {}
        return document(
            summary=summary, **{name: with_iso_times(each) for name, each in views.items()}, refusals=refused
        )
    parts = [[style(f"{totals_line(summary)}; level {summary['level']}", "bold"), *headline(results).values()]]
    groups = group_totals(results).rows(named=True) if by else []
    for totals in groups[:_MAX_GROUPS]:
        own = {name: frame.filter(group=totals["group"]) for name, frame in views.items()}
        first, *rest = _tables(own, totals, style)
        score = headline(results, totals["group"]).get("scores")
        head = [style(f"{by} = {totals['group']}", "guide"), totals_line(totals), *filter(None, [score])]
        parts += [[*head, *first], *rest]
        parts += [list(map(visible, remarks(results, name, frame, totals["group"]))) for name, frame in own.items()]
    parts += [and_more(len(groups) - _MAX_GROUPS, "more group")] if groups else _tables(views, summary, style)
    parts += [] if groups else [list(map(visible, said))]
    if len(refused) and not view:
        rows = [[state, check, f"{times:,}"] for state, check, times in refused.head(_MAX_ROWS).rows()]
        parts.append(table(style, ["refused", "by", "count"], rows, left=(0, 1)))
        parts[-1] += and_more(len(refused) - _MAX_ROWS, "more refusal")
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def headline(results: Results, group: str | None = None) -> dict[str, str]:
    """A line each for how the runs ended, the rules and the scores, since `failed` means another thing in each."""
    labels, lines = {"outcomes": "ended", "rules": "rules", "scores": "score"}, {}
    for part, counts in run_counts(results, group).items():
        words = dict(_WORDS[part])
        if part == "scores" and counts.get("passed"):
            words["passed"] += f" ({percent(counts['passed'] / (counts['passed'] + counts['failed']))})"
        if said := [f"{counts[name]:,} {word}" for name, word in words.items() if counts.get(name)]:
            lines[part] = f"{labels[part]}: {', '.join(said)}"
    return lines


def totals_line(summary: Totals) -> str:
    parts = [count(summary["runs"], "run"), count(summary["steps"], "step")]
    parts.append(count(summary["retries"], "retry", "retries"))
    if summary.get("refused"):
        parts.append(f"{summary['refused']:,} refused")
    if summary["tokens"] is not None:
        ways = {"in": summary["input_tokens"], "out": summary["output_tokens"]}
        split = [f"{tokens:,} {way}" for way, tokens in ways.items() if tokens is not None]
        parts.append(count(summary["tokens"], "token") + (f" ({', '.join(split)})" if split else ""))
    if summary["cost"] is not None:
        priced = summary.get("priced", summary["runs"])
        parts.append(money(summary["cost"]) + f" for {priced:,} of them" * (priced < summary["runs"]))
    return ", ".join(parts)


def _tables(views: Mapping[str, pl.DataFrame], summary: Totals, style: Style) -> list[list[str]]:
    alone = len(views) == 1
    writers: dict[str, Callable[[pl.DataFrame, Style], list[str]]] = {
        "states": lambda states, style: _states(states, summary, style, spread=alone),
        "transitions": lambda moves, style: _moves(moves, style, usage=alone),
        "paths": _paths,
        "failures": _failures,
        "outliers": _outliers,
        "runs": _runs,
        "trials": lambda frame, style: _cut(frame, style, ["k", "pass_all", "pass_any"], (), "row"),
        "flaky": lambda frame, style: _cut(frame, style, ["task", "passes", "trials"], (0,), "task"),
        "contrast": lambda frame, style: _cut(
            frame, style, ["passed_share", "failed_share", "q", "q_by_task", "feature"], (4,), "feature"
        ),
        "errors": lambda frame, style: _cut(
            frame, style, ["count", "runs", "state", "message", "example"], (2, 3, 4), "error"
        ),
    }
    return [
        (writers[view](frame, style) if len(frame) or view == "states" else []) or ([f"no {view}"] if alone else [])
        for view, frame in views.items()
    ]


def _table(style: Style, rows: Sequence[Totals], columns: Sequence[str], left: Sequence[int] = (0,)) -> list[str]:
    heads = [_HEADS.get(name, name.removesuffix("_ms")) for name in columns]
    return table(style, heads, [[cell(name, row.get(name)) for name in columns] for row in rows], left)


def view_table(frame: pl.DataFrame, style: Style, columns: Sequence[str], left: Sequence[int]) -> list[str]:
    rows = [row | {"example": short_id(row.get("example", ""))} for row in frame.rows(named=True)]
    return _table(style, rows, columns, left)


def _cut(frame: pl.DataFrame, style: Style, columns: Sequence[str], left: Sequence[int], noun: str) -> list[str]:
    return [*view_table(frame[:_MAX_ROWS], style, columns, left), *and_more(len(frame) - _MAX_ROWS, f"more {noun}")]


def state_table(
    states: pl.DataFrame, summary: Totals, style: Style, shown: pl.DataFrame, spread: bool = False
) -> list[str]:
    rows = [*shown.rows(named=True), *in_no_step(summary, states)]
    times = ["total_ms", "share", "p50_ms", "p95_ms", *(["max_ms", "peak_concurrency"] if spread else [])]
    return _table(style, rows, ["state", "visits", "retries", "errors", *times, "tokens", "cost"]) if rows else []


def _states(states: pl.DataFrame, summary: Totals, style: Style, spread: bool) -> list[str]:
    lines = state_table(states, summary, style, main_states(states, _MAX_ROWS), spread)
    return [*lines, *and_more(len(states) - _MAX_ROWS, "more state")]


def in_no_step(summary: Totals, states: pl.DataFrame) -> list[Totals]:
    inside = states.select(pl.col("tokens", "cost", "total_ms").sum()).row(0, named=True)
    between = summary["between_steps_ms"] or 0
    tokens = (summary["tokens"] or 0) - inside["tokens"]
    cost = round((summary["cost"] or 0) - inside["cost"], 6)
    time = {"total_ms": between, "share": between / (between + inside["total_ms"])} if between else {}
    return [{"state": "(in no step)", "tokens": tokens or None, "cost": cost or None, **time}] if time or tokens else []


def _moves(moves: pl.DataFrame, style: Style, usage: bool) -> list[str]:
    faults = ("illegal", "retries", "errors")
    shown = moves[:_MAX_ROWS].with_columns(pl.col(faults).replace(0, None), move=pl.format("{} -> {}", "from", "to"))
    columns = ["move", "count", *faults, *(["total_ms", "tokens", "cost"] if usage else [])]
    return [*_table(style, shown.rows(named=True), columns), *and_more(len(moves) - _MAX_ROWS, "more move")]


def _paths(paths: pl.DataFrame, style: Style) -> list[str]:
    rows = []
    for row in paths.head(_MAX_PATHS).rows(named=True):
        first, *rest = path_lines(row["path"], _PATH_WIDTH, 4)
        rows += [row | {"example": short_id(row["example"]), "path": first}, *({"path": f"  {line}"} for line in rest)]
    columns = ["runs", "share", "p50_ms", "p95_ms", "failure_rate", "example", "path"]
    return [*_table(style, rows, columns, left=(5, 6)), *and_more(len(paths) - _MAX_PATHS, "more path")]


def _failures(failures: pl.DataFrame, style: Style) -> list[str]:
    goods, failings, shown = main_failures(failures, _MAX_ROWS, _MAX_COLUMNS)
    runs = {(good, failing): f"{n:,}" for good, failing, n in shown.select("last_good", "first_failing", "runs").rows()}
    rows = [[good, *(runs.get((good, each), ".") for each in failings)] for good in goods if good in shown["last_good"]]
    top = failures.row(0, named=True)
    wrong, share = failures.select(pl.sum("runs", "share")).row(0)
    return [
        f"{count(wrong, 'run')} went wrong ({percent(round(share, 6))})",
        *table(style, ["last good \\ first failing", *failings], rows),
        *and_more(len(failures) - len(shown), "more pair"),
        style(f"commonest: {top['last_good']} -> {top['first_failing']}, as in run {short_id(top['example'])}"),
    ]


def _outliers(outliers: pl.DataFrame, style: Style) -> list[str]:
    shown = outliers.filter(pl.int_range(pl.len()).over("measure") < _MAX_OF_A_MEASURE)
    rows = [[short_id(run), reason] for run, reason in shown.select("run", "reason").rows()]
    return [*table(style, ["run", "reason"], rows, left=(0, 1)), *and_more(len(outliers) - len(shown), "more outlier")]


def _runs(runs: pl.DataFrame, style: Style) -> list[str]:
    shown = runs.head(_MAX_ROWS).rename({"errors": "error findings"})
    rows = [row | {"run": short_id(row["run"])} for row in shown.rows(named=True)]
    columns = ["run", "outcome", "steps", "retries", "error findings", "duration_ms", "tokens", "cost"]
    columns += ["score"] if runs["score"].count() else []
    return [*_table(style, rows, columns, left=(0, 1)), *and_more(len(runs) - _MAX_ROWS, "more run")]
