"""The views of `show`, for the runs that were picked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from tracekit.analyses.paths import NO_STEP
from tracekit.render.formatting import cell, graded
from tracekit.render.json_output import document, with_iso_times
from tracekit.render.passages import Passage, message_passage, unfolded, value_passages
from tracekit.render.style import OUTCOME_STYLES, Style, short_id, table, width
from tracekit.results.results import Results
from tracekit.results.story import Entry, Gap, StoryCall, StoryMessage, eventful_steps, stories
from tracekit.results.tables import board_table, findings_at_steps, step_table
from tracekit.wording import clipped, count, duration

_NONE = "No run fits."
Row = Mapping[str, Any]
_BAR = 30
_ENTRY = pl.Struct(
    {"kind": pl.String, "step": pl.UInt32, "depth": pl.UInt8, "within": pl.UInt32}
    | dict.fromkeys(("name", "status", "actor", "text", "args", "result", "error"), pl.String)
)
_ENDS = 40  # The steps shown at each end of a long run, and at most that many around its findings.
_LONG_PAUSE = 0.2  # The share of a run from which time in no step gets a line of its own.


def timelines(results: Results, runs: pl.DataFrame, style: Style, whole: bool) -> str:
    lines = timeline_lines(results, runs, style, whole)
    return "\n".join(text for line in lines for text in unfolded(line, style, whole)) or _NONE


def timeline_lines(results: Results, runs: pl.DataFrame, style: Style, whole: bool) -> Iterator[str | Passage]:
    """Unless `whole`, the uneventful middle of a long run is left out."""
    frames = step_table(results, runs["run"], longest=0), findings_at_steps(results.findings, runs)
    steps, findings = (defaultdict(frame.clear, frame.partition_by("run", as_dict=True)) for frame in frames)
    kept = None if whole else eventful_steps(runs, frames[1], _ENDS, _ENDS, near=1, most_findings=_ENDS // 3)
    told = stories(results, runs["run"], kept=kept)
    for number, (run, (name, story)) in enumerate(zip(runs.rows(named=True), told, strict=True)):
        yield from [""] * bool(number)
        yield from _timeline(run, story, steps[name,], findings[name,], style)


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
    lines = [
        (short_id(run), outcome, graded(score, passed), trails.get(run, NO_STEP))
        for run, outcome, score, passed in runs["run", "outcome", "score", "passed"].rows()
    ]
    size = max(len(run) for run, _, _, _ in lines)
    grade_size = max(len(grade) + 2 if grade else 0 for _, _, grade, _ in lines)
    return "\n".join(
        f"{style(run.ljust(size))}  {style(outcome.ljust(10), OUTCOME_STYLES[outcome])}  "
        f"{grade.ljust(grade_size)}{style(trail)}"
        for run, outcome, grade, trail in lines
    )


def as_json(results: Results, runs: pl.DataFrame, content: bool) -> str:
    steps = step_table(results, runs["run"])
    nested = with_iso_times(steps).group_by("run").agg(steps=pl.struct(pl.exclude("run", "wave")))
    runs = with_iso_times(runs).drop("steps").join(nested, on="run", how="left", maintain_order="left")
    if content:
        told = [list(map(_as_row, story)) for _, story in stories(results, runs["run"])]
        runs = runs.with_columns(story=pl.Series(told, dtype=pl.List(_ENTRY)))
    return document(runs=runs.with_columns(pl.col("steps").fill_null([])))


def _as_row(entry: Entry) -> Row:
    """A step's arguments and result are in its `data` already."""
    if not isinstance(entry, StoryCall):
        return {"kind": entry[0], **entry._asdict()}
    values = {"error": entry.values.get("error")} if entry.step else entry.values
    return values | entry._asdict() | {"kind": "step" if entry.step else "call"}


def board(results: Results, runs: pl.DataFrame, style: Style | None) -> str:
    """As JSON if there is no style."""
    open_runs = board_table(results, unended=not results.main.rules.final).join(
        runs, on="run", how="semi", maintain_order="left"
    )
    if style is None:
        return document(board=open_runs)
    rows = [
        [short_id(run), outcome or "not ended", state or NO_STEP, owner or "", cell("silent_ms", silent_ms)]
        for run, outcome, state, owner, silent_ms in open_runs.rows()
    ]
    heads = ["run", "outcome", "state", "owner", "silent for"]
    return "\n".join(table(style, heads, rows, left=(0, 1, 2, 3))) if rows else "No run is open."


def _timeline(
    run: Row, story: Sequence[Entry], steps: pl.DataFrame, findings: pl.DataFrame, style: Style
) -> Iterator[str | Passage]:
    found: defaultdict[int | None, list[Row]] = defaultdict(list)
    for finding in findings.rows(named=True):
        found[finding["step"]].append(finding)
    told = [entry.step for entry in story if isinstance(entry, StoryCall) and entry.step]
    steps = _with_layout(steps, run).filter(pl.col("step").is_in(told))
    yield _head(run, style)
    yield from _lines(run, story, {step["step"]: step for step in steps.rows(named=True)}, found, style)
    yield from (finding_line(each, 2, style) for each in found[None])
    yield from (style(f"  repair: {repair}") for repair in findings.filter(layer=0)["repair"].drop_nulls().head(1))


def _head(run: Row, style: Style) -> str:
    tokens = "" if run["tokens"] is None else f"{run['tokens']:,} tokens"
    facts = [count(run["steps"], "step"), cell("duration_ms", run["duration_ms"]), tokens, cell("cost", run["cost"])]
    facts.append(graded(run["score"], run["passed"]))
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


def _lines(
    run: Row, story: Sequence[Entry], steps: Mapping[int, Row], found: Mapping[int | None, list[Row]], style: Style
) -> Iterator[str | Passage]:
    ends = ((step["offset"] or 0) + (step["duration_ms"] or 0) for step in steps.values())
    length = max([run["duration_ms"] or 0, *ends])
    name_width = max((width(_name(entry)) for entry in story if isinstance(entry, StoryCall)), default=0)
    digits = len(str(run["steps"])) + 2
    margin = " " * (digits + 3)
    has_actors = (
        len({entry.actor for entry in story if isinstance(entry, StoryMessage) and entry.role == "assistant"}) > 1
    )
    for entry in story:
        if isinstance(entry, StoryMessage):
            yield message_passage(entry, margin, has_actors, style)
        elif isinstance(entry, Gap):
            yield margin + style(f"... {count(entry.steps, 'step')}; --id shows them all", "dim")
        elif isinstance(entry, StoryCall):
            role = "error" if entry.status == "error" else ""
            label = style(_name(entry), role) + " " * (name_width - width(_name(entry)))
            time = f"{cell('duration_ms', entry.duration_ms):>9}  " if length else ""
            if entry.step is None:
                yield f"{margin}{label} {time}{style(_remarks(entry))}".rstrip()
            else:
                step = steps[entry.step]
                if length and (step["pause"] or 0) >= _LONG_PAUSE * length and entry.step - 1 in steps:
                    yield margin + style(f"({duration(step['pause'])} in no step)", "dim")
                time += style(_bar(step, length), role or "bar") if length else ""
                yield f"{entry.step:>{digits}} {step['bracket']} {label} {time} {style(_remarks(entry))}".rstrip()
                yield from (finding_line(each, len(margin), style) for each in found.get(entry.step, ()))
            yield from value_passages(entry, margin + "  " * (entry.depth + 1), style)


def _name(call: StoryCall) -> str:
    return "  " * call.depth + clipped(call.name, 48)


def _bar(step: Row, length: float) -> str:
    if step["offset"] is None:
        return " " * _BAR
    left = min(max(round(step["offset"] / length * _BAR), 0), _BAR - 1)
    size = min(round((step["duration_ms"] or 0) / length * _BAR), _BAR - left)
    waiting = min(round((step["wait_ms"] or 0) / length * _BAR), size)
    return (" " * left + ("░" * waiting + "█" * (size - waiting) or "▏")).ljust(_BAR)


def _remarks(call: StoryCall) -> str:
    remarks = [
        "retry" * call.retry,
        {"error": "failed", "interrupted": "waiting"}.get(call.status),
        f"waited {duration(call.wait_ms)}" if call.wait_ms else None,
        call.event and f"on {call.event}",
        f"in step {call.within}" if call.within else None,
    ]
    return ", ".join(filter(None, remarks))


def finding_line(finding: Row, indent: int, style: Style, mark: str = "^") -> str:
    label = style(f"{mark} {finding['severity']}[{finding['rule_name'] or finding['check']}]", finding["severity"])
    return " " * indent + label + style(f": {finding['message']}")
