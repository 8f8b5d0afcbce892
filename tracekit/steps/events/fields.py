"""Rows of events: which field is which, and what its text means."""

from collections.abc import Collection, Iterable

import polars as pl

from tracekit.conditions.names import ARGS_GAP, LIMIT, LOST, SCHEMA
from tracekit.model import MILLISECOND, SECOND
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.fields import LIFECYCLE, SYNONYMS, spellings
from tracekit.rules.keys import Trace
from tracekit.rules.paths import field_of, own_path
from tracekit.steps.activities import DATA, ERROR, NAME, OWN_ERROR, RUN, STATUS
from tracekit.steps.columns import column, first, first_text, lookup
from tracekit.steps.conversation import source_paths
from tracekit.steps.events.amounts import amounts, unreadable
from tracekit.steps.events.times import with_times

KIND = pl.Enum(["state", "start", "end", "fail", "tool", "interrupt", "finish", "abort", "refusal", "message"])
_FAILED = ["error", "err", "errored", "failed", "failure", "fail", "exception", "crashed", "aborted", "timeout"]
_FAILED += ["timed_out", "cancelled", "canceled"]
_STATUSES = dict.fromkeys(_FAILED, "error") | dict.fromkeys(["interrupted", "paused", "suspended"], "interrupted")
_SUCCESSES = ["ok", "okay", "success", "successful", "succeeded", "done", "complete", "completed", "finished", "pass"]
_SUCCESSES += ["passed", "approved", "accepted", "granted", "confirmed", "verified", "true", "0", "unset", "none", "-"]
_PHASES = {
    **dict.fromkeys(["start", "started", "begin", "resume"], "start"),
    **dict.fromkeys(["complete", "completed", "end", "ended", "finish", "finished"], "end"),
    **dict.fromkeys(["fail", "failed", "error", "ate_abort", "pi_abort"], "fail"),
    "suspend": "interrupt",
}
_NO_ERROR = ["", "false", "0", "none", "null", "{}", "[]"]


class _Fields:
    def __init__(self, rows: pl.DataFrame, trace: Trace) -> None:
        self._rows = rows
        self._columns = set(rows.columns)
        self.named = dict(trace.fields)
        self._run_field = trace.run if trace.run in ("trace", "conversation") else "run"
        if trace.run and self._run_field == "run":
            self.named["run"] = trace.run

    def keys(self, field: str) -> list[str]:
        return [key for key in spellings(field) if "@" + key in self._columns and key not in self.named.values()]

    def by_synonym(self, field: str) -> pl.Expr | None:
        return first(_non_empty(column(key)) for key in self.keys(field))

    def get(self, field: str) -> pl.Expr | None:
        if field in self.named:
            return _non_empty(lookup(self._columns, self.named[field]))
        return self.by_synonym(field)

    def scalar(self, text: pl.Expr | None) -> pl.Expr | None:
        """Null where the text is a list or an object, as in a snapshot that is called `state`."""
        if text is None:
            return None
        texts = self._rows.select(text).to_series()  # Several columns use it, and Polars would work it out for each.
        if (bracketed := texts.str.starts_with("{") | texts.str.starts_with("[")).any():
            return pl.when(pl.when(bracketed).then(texts).str.json_path_match("$").is_null()).then(texts)
        return pl.lit(texts)

    def run(self) -> pl.Expr | None:
        return first([None if self._run_field == "run" else self.by_synonym(self._run_field), self.get("run")])

    def interval_end(self) -> pl.Expr | None:
        """In a process-mining log that has a start too, `time:timestamp` is when the work ended."""
        keys = self.keys("time")
        stamp = next((key for key in keys if key.lower() == "time:timestamp"), None)
        start = first(_non_empty(column(key)) for key in keys if key.lower().startswith("start"))
        return None if stamp is None or start is None else pl.when(start.is_not_null()).then(_non_empty(column(stamp)))

    def duration(self, diagnostics: ReadDiagnostics) -> pl.Expr | None:
        """In nanoseconds. The unit is milliseconds, unless the field's name ends in another."""

        def scaled(key: str, text: pl.Expr | None) -> pl.Expr | None:
            name = key.lower().replace(" ", "_").replace("(", "").replace(")", "")
            seconds = name.endswith(("_s", "_sec", "durations")) or (name.endswith("seconds") and "milli" not in name)
            if text is None:
                return None
            lengths = amounts(self._rows, text, "duration", diagnostics, SECOND if seconds else MILLISECOND)
            return pl.lit(lengths).round().clip(0, 2**60)

        if "duration" in self.named:
            return scaled(self.named["duration"], self.get("duration"))
        return first(scaled(key, column(key)) for key in self.keys("duration"))


def _non_empty(text: pl.Expr | None) -> pl.Expr | None:
    return None if text is None else pl.when(text != "").then(text)


def _cast(text: pl.Expr | None, kind: pl.Categorical) -> pl.Expr | None:
    return None if text is None else text.cast(kind)


def describe_events(
    rows: pl.DataFrame, trace: Trace, data: Collection[str], diagnostics: ReadDiagnostics
) -> pl.DataFrame:
    """One batch with our own columns for the fields that it has. Rows that are no event are counted and left out."""
    for field in ("args", "result"):
        if (value := first(column(key) for key in spellings(field) if "@" + key in rows.columns)) is not None:
            rows = rows.with_columns(value.alias("@" + field))
    fields = _Fields(rows, trace)
    columns: dict[str, pl.Expr | None] = {
        **_kind_and_names(fields),
        "status": _status(fields),
        "unclear": _unclear_status(fields.get("status"), trace),
        "start": fields.get("time"),
        "end": first([fields.get("end"), fields.interval_end()]),
        "duration": fields.duration(diagnostics),
        "run": _cast(fields.run(), RUN),
        "actor": _cast(fields.scalar(fields.get("actor")), NAME),
        "model": _cast(fields.by_synonym("model"), NAME),
    }
    for name in ("seq", "tokens", "input_tokens", "output_tokens", "cost"):
        columns[name] = None if (text := fields.get(name)) is None else pl.lit(amounts(rows, text, name, diagnostics))
    if (cost := fields.get("cost")) is not None:
        columns["unpriced"] = unreadable(cost, columns["cost"])
    columns["snapshot"] = None if (text := fields.by_synonym("snapshot")) is None else text == "true"
    for path, field in ({path: field_of(path) for path in data} | source_paths(data)).items():
        places = (field, *(f"{bag}.{field}" for bag in fields.keys("data")))
        columns[DATA + path] = data_column(rows.columns, path, places)
    if OWN_ERROR in data:
        columns[DATA + OWN_ERROR] = _error_message(rows, fields)
    events = rows.select("file", "line", **{name: value for name, value in columns.items() if value is not None})
    if events["kind"].has_nulls():
        diagnostics.skip(events["kind"].null_count(), "record", "with no state")
        events = events.drop_nulls("kind")
    return with_times(events, trace.time_format, diagnostics)


def data_column(columns: Collection[str], path: str, places: Iterable[str]) -> pl.Expr:
    """The value in the first of the places that has one. An event's arguments are never absent or cut off."""
    return first_text(lookup(columns, place) for place in places if path not in (ARGS_GAP, LIMIT, LOST, SCHEMA))


def _kind_and_names(fields: _Fields) -> dict[str, pl.Expr | None]:
    state, stage, target = (
        fields.scalar(fields.get("state")),
        fields.scalar(fields.by_synonym("stage")),
        fields.scalar(fields.get("to")),
    )
    if stage is not None:  # `step: 3` counts; it names nothing.
        stage = pl.when(stage.cast(pl.Float64, strict=False).is_null()).then(stage)
    if "to" in fields.named:
        label = first_text([target, state])
    else:
        label = first_text([state, fields.by_synonym("state")] if "state" in fields.named else [state, target, stage])
    # Beside a state, a bare `from` is as likely to be a sender.
    bare = [key for key in fields.keys("from") if key.lower() == "from"]
    if "from" in fields.named or "to" in fields.named:
        source = fields.get("from")
    else:
        stateless = pl.lit(True) if state is None else state.is_null()
        explicit = [_non_empty(column(key)) for key in fields.keys("from") if key not in bare]
        source = first([*explicit, *(pl.when(stateless).then(_non_empty(column(key))) for key in bare)])
    kind: pl.Expr = pl.when(label.is_not_null()).then(pl.lit("state", KIND))
    event = fields.scalar(fields.get("event"))
    if (phase := fields.get("lifecycle")) is not None:
        known = phase.str.to_lowercase().replace_strict(_PHASES, default=None, return_dtype=KIND)
        kind = pl.when(phase.is_null() | label.is_null()).then(kind).otherwise(known)
    named = [column(key).replace_strict(LIFECYCLE, default=None, return_dtype=KIND) for key in fields.keys("type")]
    if (lifecycle := first(named)) is not None:
        tool, node = first_text([fields.by_synonym("tool")]), first_text([stage, state])
        label = pl.when(lifecycle == "tool").then(tool).when(lifecycle.is_not_null()).then(node).otherwise(label)
        nameless = lifecycle.is_in(["start", "tool"]) & label.is_null()
        kind = pl.when(~nameless.fill_null(False)).then(pl.coalesce(lifecycle, kind))
        event = None if event is None else pl.when(~event.is_in(list(LIFECYCLE))).then(event)
        inside = pl.when(lifecycle == "tool").then(node).cast(NAME)
    return {
        "kind": kind,
        "label": label.cast(NAME),
        "from": _cast(source, NAME),
        "event": _cast(event, NAME),
        "inside": None if lifecycle is None else inside,
    }


def _status(fields: _Fields) -> pl.Expr | None:
    options: list[pl.Expr] = []
    if (status := fields.get("status")) is not None:
        known = status.str.strip_chars().str.to_lowercase().replace_strict(_STATUSES, default="ok", return_dtype=STATUS)
        options.append(pl.when(status.is_not_null()).then(known))
    if (error := fields.by_synonym("error")) is not None:
        options.append(pl.when(~error.str.to_lowercase().is_in(_NO_ERROR)).then(ERROR))
    if (success := fields.by_synonym("success")) is not None:
        options.append(pl.when(success.str.to_lowercase() == "false").then(ERROR))
    return first(options)


def _error_message(rows: pl.DataFrame, fields: _Fields) -> pl.Expr:
    places = [*fields.keys("error"), *(f"{bag}.error" for bag in fields.keys("data")), "result"]
    texts = [text for place in places if (text := lookup(rows.columns, place)) is not None]
    return first_text(pl.when(~text.str.to_lowercase().is_in([*_NO_ERROR, "true"])).then(text) for text in texts)


def _unclear_status(status: pl.Expr | None, trace: Trace) -> pl.Expr | None:
    """A word such as `denied` or `pending`, which is known neither as a success nor as a failure."""
    if status is None:
        return None
    word = status.str.strip_chars().str.to_lowercase()
    is_known = word.is_in([*_SUCCESSES, *_STATUSES, *map(str.lower, trace.ok_status)]) | word.str.contains(r"^2\d\d\b")
    return pl.when(~is_known).then(status.str.head(40)).cast(NAME)


def other_keys(rows: pl.DataFrame, trace: Trace) -> list[str]:
    """The keys that are data, and no field of the event itself."""
    known = {key for field in SYNONYMS if field not in ("data", "error") for key in spellings(field)}
    known |= set(trace.fields.values())
    return [own_path(name[1:]) for name in rows.columns if name.startswith("@") and name[1:] not in known]
