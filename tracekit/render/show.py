"""The views of `show`, for the runs that were picked."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from tracekit.analyses.paths import NO_STEP
from tracekit.conditions.names import PAYLOADS
from tracekit.render.formatting import cell
from tracekit.render.json_output import document, with_iso_times
from tracekit.render.style import OUTCOME_STYLES, Style, short_id, table, width
from tracekit.results.results import Results
from tracekit.results.tables import board_table, findings_at_steps, step_table
from tracekit.wording import clipped, count, duration

_NONE = "No run fits."
Row = Mapping[str, Any]
_BAR = 30
_WIDEST_VALUES = 110  # Beyond it, each value gets a line.
_LONGEST_READ = 2000  # Of a value, which is shortened further when it is shown.
_ENDS = 40  # The steps shown at each end of a long run, and at most that many around its findings.
_LONG_PAUSE = 0.2  # The share of a run from which time in no step gets a line of its own.


def timelines(results: Results, runs: pl.DataFrame, style: Style, whole: bool) -> str:
    frames = step_table(results, runs["run"], longest=_LONGEST_READ), findings_at_steps(results.findings, runs)
    steps, findings = (defaultdict(frame.clear, frame.partition_by("run", as_dict=True)) for frame in frames)
    blocks = (_timeline(run, steps[run["run"],], findings[run["run"],], style, whole) for run in runs.rows(named=True))
    return "\n\n".join(blocks) or _NONE


def one_line_each(results: Results, runs: pl.DataFrame, style: Style) -> str:
    """`a > (b | c) > d! > [e]`: steps at the same time share brackets, `!` failed, and an open run is at `[e]`."""
    if runs.is_empty():
        return _NONE
    steps, rules = step_table(results, runs["run"], longest=0), results.main.rules
    failures = [state for state in steps["state"].unique() if rules.profile(state).failure]
    failed = (pl.col("status") == "error") | pl.col("state").is_in(failures)
    word = pl.when(failed).then(pl.col("state") + "!").otherwise("state")
    waves = steps.group_by("run", "wave", maintain_order=True).agg(word=word.str.join(" | "), size=pl.len())
    waves = waves.join(runs.select("run", "outcome"), on="run", maintain_order="left")
    is_open = pl.col("outcome").is_in(["unfinished", "paused"]) & pl.col("run").is_last_distinct()
    together = pl.when(pl.col("size") > 1).then(pl.format("({})", "word")).otherwise("word")
    shown = pl.when(is_open).then(pl.format("[{}]", "word")).otherwise(together)
    trails = dict(waves.with_columns(word=shown).group_by("run").agg(pl.col("word").str.join(" > ")).rows())
    lines = [(short_id(run), outcome, trails.get(run, NO_STEP)) for run, outcome in runs["run", "outcome"].rows()]
    size = max(len(run) for run, _, _ in lines)
    return "\n".join(
        f"{style(run.ljust(size))}  {style(outcome.ljust(10), OUTCOME_STYLES[outcome])}  {style(trail)}"
        for run, outcome, trail in lines
    )


def as_json(results: Results, runs: pl.DataFrame) -> str:
    steps = step_table(results, runs["run"])
    nested = with_iso_times(steps).group_by("run").agg(steps=pl.struct(pl.exclude("run", "wave")))
    runs = with_iso_times(runs).drop("steps").join(nested, on="run", how="left", maintain_order="left")
    return document(runs=runs.with_columns(pl.col("steps").fill_null([])))


def board(results: Results, runs: pl.DataFrame, style: Style | None) -> str:
    """As JSON if there is no style."""
    open_runs = board_table(results).join(runs, on="run", how="semi", maintain_order="left")
    if style is None:
        return document(board=open_runs)
    rows = [
        [short_id(run), outcome, state or NO_STEP, owner or "", cell("silent_ms", silent_ms)]
        for run, outcome, state, owner, silent_ms in open_runs.rows()
    ]
    heads = ["run", "outcome", "state", "owner", "silent for"]
    return "\n".join(table(style, heads, rows, left=(0, 1, 2, 3))) if rows else "No run is open."


def _timeline(run: Row, steps: pl.DataFrame, findings: pl.DataFrame, style: Style, whole: bool) -> str:
    """Unless `whole`, the uneventful middle of a long run is left out."""
    found: defaultdict[int | None, list[Row]] = defaultdict(list)
    for finding in findings.rows(named=True):
        found[finding["step"]].append(finding)
    steps = _with_layout(steps, run)
    if not whole and len(steps) > 3 * _ENDS:
        marked = [step + near for step in list(filter(None, found))[: _ENDS // 3] for near in (-1, 0, 1)]
        steps = steps.filter(
            (pl.col("step") <= _ENDS) | (pl.col("step") > len(steps) - _ENDS) | pl.col("step").is_in(marked)
        )
    lines = [_head(run, style), *_lines(run, steps.rows(named=True), found, style)]
    lines += [_finding(each, 2, style) for each in found[None]]
    repairs = findings.filter(layer=0)["repair"].drop_nulls().head(1)
    return "\n".join([*lines, *(style(f"  repair: {repair}") for repair in repairs)])


def _head(run: Row, style: Style) -> str:
    tokens = "" if run["tokens"] is None else f"{run['tokens']:,} tokens"
    facts = [count(run["steps"], "step"), cell("duration_ms", run["duration_ms"]), tokens, cell("cost", run["cost"])]
    outcome = style(run["outcome"], OUTCOME_STYLES[run["outcome"]])
    return f"{style('run ' + run['run'], 'bold')}  {outcome}  {', '.join(filter(None, facts))}"


def _with_layout(steps: pl.DataFrame, run: Row) -> pl.DataFrame:
    """With `offset` and `pause` in milliseconds, and the `bracket` that joins steps which ran at the same time."""
    first, last = pl.col("wave").is_first_distinct(), pl.col("wave").is_last_distinct()
    since_start = (pl.col("start") - pl.lit(run["start"], steps.schema["start"])).dt.total_nanoseconds() / 1e6
    return steps.with_columns(
        offset=pl.coalesce(since_start, pl.col("duration_ms").cum_sum() - pl.col("duration_ms")),
        pause=(pl.col("start") - pl.col("end").cum_max().shift()).dt.total_nanoseconds() / 1e6,
        bracket=pl.when(first & last).then(pl.lit(" ")).when(first).then(pl.lit("┌"))
        .when(last).then(pl.lit("└")).otherwise(pl.lit("│")),
    )  # fmt: skip


def _lines(run: Row, steps: Sequence[Row], found: Mapping[int | None, list[Row]], style: Style) -> Iterator[str]:
    if not steps:
        return
    length = max(run["duration_ms"] or 0, *((step["offset"] or 0) + (step["duration_ms"] or 0) for step in steps))
    names = [clipped(step["state"], 48) for step in steps]
    digits, name_width, shown = len(str(run["steps"])) + 2, max(map(width, names)), 0
    known: dict[str, str] = {}
    margin = " " * (digits + 3)
    for step, name in zip(steps, names, strict=True):
        if step["step"] > shown + 1:
            yield margin + style(f"... {count(step['step'] - shown - 1, 'step')}; --id shows them all", "dim")
        elif length and (step["pause"] or 0) >= _LONG_PAUSE * length:
            yield margin + style(f"({duration(step['pause'])} in no step)", "dim")
        shown, failed = step["step"], step["status"] == "error"
        bar = length and style(_bar(step, length), "error" if failed else "bar")
        time = f"{cell('duration_ms', step['duration_ms']):>9}  {bar}" if length else ""
        label = style(name, "error" if failed else "") + " " * (name_width - width(name))
        yield f"{shown:>{digits}} {step['bracket']} {label} {time} {style(_remarks(step))}".rstrip()
        yield from (_finding(each, len(margin), style) for each in found.get(shown, ()))
        values = json.loads(step["data"] or "{}")
        yield from (margin + style("  " + line, "dim") for line in _value_lines(values, known))
        known = values


def _value_lines(values: Mapping[str, str], before: Mapping[str, str]) -> list[str]:
    """What is new in the run's data, and then the step's own input and output, even if the last step had the same."""
    own = [key for key in values if key.partition(".")[0] in PAYLOADS]
    changed = [key for key, value in values.items() if key not in own and before.get(key) != value]
    words = [f"{key} = {clipped(values[key], 200)}" for key in (*changed, *own)]
    return [line] if 0 < len(line := ", ".join(words)) <= _WIDEST_VALUES else words


def _bar(step: Row, length: float) -> str:
    if step["offset"] is None:
        return " " * _BAR
    left = min(max(round(step["offset"] / length * _BAR), 0), _BAR - 1)
    size = min(round((step["duration_ms"] or 0) / length * _BAR), _BAR - left)
    waiting = min(round((step["wait_ms"] or 0) / length * _BAR), size)
    return (" " * left + ("░" * waiting + "█" * (size - waiting) or "▏")).ljust(_BAR)


def _remarks(step: Row) -> str:
    remarks = [
        "retry" * step["retry"],
        {"error": "failed", "interrupted": "waiting"}.get(step["status"]),
        step["wait_ms"] and f"waited {duration(step['wait_ms'])}",
        step["event"] and f"on {step['event']}",
    ]
    return ", ".join(filter(None, remarks))


def _finding(finding: Row, indent: int, style: Style) -> str:
    label = style(f"^ {finding['severity']}[{finding['rule_name'] or finding['check']}]", finding["severity"])
    return " " * indent + label + style(f": {finding['message']}")
