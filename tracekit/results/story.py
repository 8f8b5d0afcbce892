"""A run as it happened: what each side said, and each call, in order. Every view of one run tells this story."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl

from tracekit.conditions.names import PAYLOADS
from tracekit.model import MILLISECOND
from tracekit.results.results import Results
from tracekit.results.tables import WAVE, data_fields, steps_of
from tracekit.steps.conversation import USER_TEXT
from tracekit.values import Value, as_text, parsed

Row = Mapping[str, Any]
_COLUMNS = ("run", "step", "state", "status", "start", "duration", "wait", "retried", "event", "actor", "tokens")
_DEEPEST = 12


class StoryMessage(NamedTuple):
    role: str
    """instructions, user or assistant."""
    text: str
    actor: str | None


class StoryCall(NamedTuple):
    """A step, or a tool call inside a step. That has no `step` and no `wave` of its own."""

    step: int | None
    name: str
    depth: int
    within: int | None
    """The step that this step is inside."""
    status: str
    start: int | None
    duration_ms: float | None
    wait_ms: float | None
    retry: bool
    wave: int | None
    event: str | None
    actor: str | None
    tokens: int | None
    values: dict[str, str]
    """What is new in the run's data, and then the call's own arguments, result and `error`."""
    repeats_story: bool = False
    """It is a node or an agent, whose input and output mostly hold the messages that the story tells anyway."""


class Gap(NamedTuple):
    """Steps that are left out, with the messages before each."""

    steps: int


Entry = StoryMessage | StoryCall | Gap


class Field(NamedTuple):
    """A line of an outline. Without a `text`, it heads the deeper lines after it."""

    depth: int
    label: str
    text: str | None


def eventful_steps(
    runs: pl.DataFrame, findings: pl.DataFrame, first: int, last: int, near: int, most_findings: int
) -> pl.DataFrame:
    """The `run` and `step` of each run's first and last steps, and those near its first findings.

    A run is whole if that would leave out no more than `last` steps.
    """
    step, length = pl.col("step"), pl.col("steps")
    every = runs.select("run", length, step=pl.int_ranges(1, length + 1)).explode("step").drop_nulls()
    ends = every.filter((step <= first) | (step + last > length) | (length <= first + 2 * last)).drop("steps")
    found = findings.select("run", step.cast(pl.Int64)).drop_nulls().unique(maintain_order=True)
    found = found.filter(pl.int_range(pl.len()).over("run") < most_findings)
    around = found.with_columns(step=pl.int_ranges(step - near, step + near + 1)).explode("step")
    return pl.concat([ends, around]).filter(step > 0).cast({"step": pl.UInt32})


def stories(
    results: Results, runs: pl.Series, *, private: bool = True, kept: pl.DataFrame | None = None
) -> Iterator[tuple[str, list[Entry]]]:
    """Each run's story, made when it is asked for. `kept` has the `run` and `step` of the steps to tell, if not all.

    Unless it is `private`, it has no message and no value, and errors are masked.
    """
    frame = steps_of(results, runs).with_columns(pl.col("run").cast(pl.String), wave=WAVE)
    if kept is not None:
        frame = frame.join(kept, on=["run", "step"], how="semi", maintain_order="left")
    fields = data_fields(frame) if private else {}
    optional = (
        "depth",
        "within",
        "calls",
        "error",
        *(("whole_error", "holds_calls", "told", "messages") if private else ()),
    )
    frame = frame.select(*_COLUMNS, "wave", pl.selectors.by_name(*optional, *fields.values(), require_all=False))
    closing: dict[str, list[Row] | None] = {}
    if private and "messages" in results.main.runs.columns:
        ends = results.main.runs.select(pl.col("run").cast(pl.String), "messages")
        closing = dict(ends.filter(pl.col("run").is_in(runs.implode())).iter_rows())
    with_steps = set(frame["run"].unique())
    groups = groupby(frame.iter_rows(named=True, buffer_size=64), key=lambda row: row["run"])
    for run in runs:
        steps = list(next(groups)[1]) if run in with_steps else []
        yield run, list(_entries(steps, closing.get(run) or [], fields, private))


def _entries(steps: Sequence[Row], closing: list[Row], fields: Mapping[str, str], private: bool) -> Iterator[Entry]:
    waiting = [*(each for step in steps for each in step.get("messages") or ()), *closing][::-1]
    if has_messages := any(each["role"] == "user" for each in waiting):
        fields = {field: column for field, column in fields.items() if field != USER_TEXT}

    def messages_before(told: float | None) -> Iterator[StoryMessage]:
        while waiting and waiting[-1]["number"] < (told or 0):
            message = waiting.pop()
            yield StoryMessage(message["role"], message["text"], message["actor"])

    shown, known = 0, dict[str, str]()
    for step in steps:
        if step["step"] > shown + 1:
            yield Gap(step["step"] - shown - 1)
        yield from messages_before(step.get("told"))
        values = {field: step[column] for field, column in fields.items() if step[column] is not None}
        own = _call(step, _new_values(values, known), step.get("whole_error") or step.get("error"))
        yield own._replace(repeats_story=True) if has_messages and step.get("holds_calls") else own
        shown, known = step["step"], values
        for call in step.get("calls") or ():
            yield from messages_before(call.get("told"))
            values = {name: call[name] for name in (*PAYLOADS, "whole_error") if private and call.get(name) is not None}
            yield _call(call, values, values.pop("whole_error", None))
    yield from messages_before(float("inf"))


def _new_values(values: Mapping[str, str], before: Mapping[str, str]) -> dict[str, str]:
    own = [key for key in values if key.partition(".")[0] in PAYLOADS]
    changed = [key for key, value in values.items() if key not in own and before.get(key) != value]
    # A value that a rule names, such as `args.amount`, is in the whole `args` too.
    own = [key for key in own if key in PAYLOADS or key.partition(".")[0] not in values]
    return {key: values[key] for key in (*changed, *own)}


def _call(row: Row, values: dict[str, str], error: str | None) -> StoryCall:
    if row["status"] == "error" and error:
        # A failed call's result is often its error, and is then told once.
        values = {key: text for key, text in values.items() if text != error} | {"error": error}
    duration, wait = (None if row.get(name) is None else row[name] / MILLISECOND for name in ("duration", "wait"))
    return StoryCall(
        step=row.get("step"),
        name=row["state"] or "",
        depth=row.get("depth") or 0,
        within=row.get("within"),
        status=row["status"],
        start=row["start"],
        duration_ms=duration,
        wait_ms=wait,
        retry=row.get("retried") is not None,
        wave=row.get("wave"),
        event=row.get("event"),
        actor=row["actor"],
        tokens=row.get("tokens"),
        values=values,
    )


def outline(label: str, value: Value, depth: int = 0) -> Iterator[Field]:
    """The value as labelled lines. Text that holds JSON is opened too, and a list's items are numbered from 0."""
    inside = parsed(value)
    if not isinstance(inside, dict | list) or not inside or depth >= _DEEPEST or _is_short_list(inside):
        text = value if isinstance(value, str) else as_text(value)
        yield Field(depth, label, "null" if text is None else text)
        return
    yield Field(depth, label, None)
    for key, each in inside.items() if isinstance(inside, dict) else enumerate(inside):
        yield from outline(str(key), each, depth + 1)


def _is_short_list(value: Value) -> bool:
    is_flat = (
        isinstance(value, list)
        and len(value) <= 20
        and not any(isinstance(parsed(each), dict | list) for each in value)
    )
    return is_flat and len(text := as_text(value) or "") <= 80 and "\\" not in text
