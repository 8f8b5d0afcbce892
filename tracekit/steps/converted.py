"""The table that `convert` writes, read back as activities.

A row is a step. Its `detail` has what a person does not need and the checks do. A row with no step stands for a run
that has none, or for a record that could not be read.
"""

from collections.abc import Collection

import polars as pl

from tracekit.conditions.names import HEARD
from tracekit.errors import TracekitError
from tracekit.frames import Dtype, left_join
from tracekit.model import MILLISECOND
from tracekit.read.diagnostics import ReadDiagnostics, Unreadable
from tracekit.read.fields import CONVERTED
from tracekit.read.times import parse_times
from tracekit.rules.paths import field_of
from tracekit.steps.activities import COLUMNS, DATA, NAME, RUN, STATUS, USAGE, completed, number
from tracekit.steps.columns import column, inside, splits, with_keys
from tracekit.steps.conversation import STORED
from tracekit.steps.tree import nearest, without_cycles

FORMAT_VERSION = 1
VERSION_COLUMN = CONVERTED[0]
TEXTS = ("run", "state", "event", "actor", "file", "data")


def _stored_types(*names: str) -> dict[str, Dtype]:
    return {name: pl.String if isinstance(COLUMNS[name], pl.Enum | pl.Categorical) else COLUMNS[name] for name in names}


_COMMON = {
    "id": pl.UInt32,
    "values": pl.String,
    **_stored_types("parent", "role", "label", "name", "t0", "t1", "incomplete", "claimed", "unclear"),
}
INNER = (
    _COMMON
    | {"file": pl.String}
    | _stored_types("line", "start", "end", "duration", "status", "event", "actor", "asked", "cohort", "lane", *USAGE)
)
KEPT = "?kept"  # The path at which a run's activity lists the private fields that its table has, with blanks between.
_CONTENT: dict[str, Dtype] = {"kept": pl.String, "messages": pl.List(pl.Struct({"role": pl.String, "text": pl.String}))}
# An activity that is no step, and that has a value of `LOST` or `LIMIT`.
OUTSIDE_STEPS = {"file": pl.String, "values": pl.String} | _stored_types("line", "role", "t0", "t1")
_OF_A_RUN: dict[str, Dtype] = {"level": pl.String, "outside": pl.List(pl.Struct(OUTSIDE_STEPS))}
WHOLE_RUN = _OF_A_RUN | _CONTENT | _stored_types("start", "end", "run_status", "unpriced", *USAGE)
DETAIL: dict[str, Dtype] = _COMMON | {
    "exact": pl.Struct(dict.fromkeys(TEXTS, pl.String)),  # Text that a spreadsheet's rules would change.
    "inside": pl.List(pl.Struct(INNER)),
    "whole": pl.Struct(WHOLE_RUN),
    "fault": pl.String,
}


def describe_converted(rows: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    """One batch, typed, with each detail as a column."""
    newer = rows.filter(column(VERSION_COLUMN).cast(pl.Float64, strict=False).ne_missing(FORMAT_VERSION))
    if len(newer):
        file, version = diagnostics.files[newer["file"][0]], newer["@" + VERSION_COLUMN][0]
        raise TracekitError(
            f"{file}: this table is of format {version}, and this tracekit reads {FORMAT_VERSION}; upgrade tracekit"
        )
    shown = (*TEXTS, *USAGE, "detail", "line", "step", "status", "start", "end", "duration_ms", "wait_ms")
    rows = _with_details(with_keys(rows, shown), diagnostics)
    exact = pl.col("exact").struct
    return rows.select(
        pl.col(name for name in DETAIL if name != "exact"),
        *(pl.coalesce(exact[name], column(name)).alias(name) for name in TEXTS),
        *(number(column(name)).cast(COLUMNS[name], strict=False).alias(name) for name in (*USAGE, "line")),
        *(parse_times(rows["@" + name]).alias(name) for name in ("start", "end")),
        *(
            (number(column(name + "_ms")) * MILLISECOND).round().cast(pl.Int64, strict=False).alias(name)
            for name in ("duration", "wait")
        ),
        step=number(column("step")),
        status=column("status").cast(STATUS, strict=False),
        source="file",
    )


def _with_details(rows: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.DataFrame:
    try:
        return rows.with_columns(column("detail").fill_null("").str.json_decode(pl.Struct(DETAIL)).struct.unnest())
    except pl.exceptions.PolarsError:
        if middle := len(rows) // 2:
            return pl.concat(_with_details(half, diagnostics) for half in (rows[:middle], rows[middle:]))
    cause = "the `detail` of this converted step is damaged"
    diagnostics.faults.append(Unreadable(rows["file"][0], rows["line"][0], cause))
    return _with_details(rows.clear(), diagnostics)


def converted_activities(
    rows: pl.DataFrame, data: Collection[str], diagnostics: ReadDiagnostics
) -> tuple[pl.DataFrame, str]:
    """The activities, which point at the files that were converted, and the level at which that was done."""
    first_source = pl.col("source").min().over("run", "step", "state", "t0", "start", "file", "line")
    again = rows.select(pl.col("source") != first_source).to_series()
    diagnostics.skip(int(again.sum()), "converted row", "delivered again")
    rows = rows.filter(~again).sort("source", "step", maintain_order=True)
    steps = rows.drop_nulls(["run", "state"]).with_columns(converted=pl.col("state").cast(NAME))
    steps = steps.with_columns(label=pl.coalesce("label", "state"), role=pl.col("role").fill_null("state"))
    inner = steps.select("run", "source", "inside").explode("inside").drop_nulls().unnest("inside")
    run_rows = rows.select("run", "source", "file", "line", "whole").drop_nulls(["run", "whole"]).unnest("whole")
    # The row that stands for a whole run has only what it used outside its steps.
    run_rows = _less_usage(run_rows, steps, "run", "source")
    outside = run_rows.select("run", "source", "outside").explode("outside").drop_nulls().unnest("outside")
    frame = pl.concat([run_rows.drop("outside"), steps, inner, outside], how="diagonal_relaxed").with_row_index("row")
    ids = frame.select("run", "source", "row", parent="id").drop_nulls("parent").unique(["run", "source", "parent"])
    parent = without_cycles(left_join(frame.select("run", "source", "parent"), ids, "run", "source", "parent")["row"])
    # A step's row includes what was used inside it, and an activity has only its own.
    is_step = frame["converted"].is_not_null()
    frame = _less_usage(frame, frame.with_columns(row=nearest(parent, is_step)).filter(~is_step), "row")
    faults = rows.drop_nulls("fault")
    diagnostics.faults += map(Unreadable, _file_positions(faults, diagnostics), faults["line"], faults["fault"])
    frame = frame.with_columns(
        *(_value(path).alias(DATA + path) for path in data),
        pl.col("kept").alias(DATA + KEPT),
        *([pl.col("messages").alias(STORED)] if HEARD in data else []),
        pl.col("role").cast(COLUMNS["role"], strict=False),
        pl.col("status", "run_status").cast(STATUS, strict=False),
        parent=parent,
        run=pl.col("run").cast(RUN),
        file=_file_positions(frame, diagnostics),
        t0=pl.coalesce("t0", "start", 0),
        t1=pl.coalesce("t1", "t0", "start", 0),
    )
    level = next(iter(run_rows["level"].drop_nulls()), "events")
    return completed(frame.with_columns(pl.col("status").fill_null("ok"))), level


def _less_usage(frame: pl.DataFrame, parts: pl.DataFrame, *on: str) -> pl.DataFrame:
    used = left_join(frame.select(on), parts.group_by(on).agg(pl.col(USAGE).sum()), *on)
    return frame.with_columns(pl.col(name) - used[name].fill_null(0) for name in USAGE)


def files_named(rows: pl.DataFrame) -> set[str]:
    """The files that were converted. They join `diagnostics.files` before any activity points at them."""
    others = (listed.explode().struct["file"] for listed in (rows["inside"], rows["whole"].struct["outside"]))
    return set(pl.concat([rows["file"], *others]).drop_nulls().unique())


def _file_positions(frame: pl.DataFrame, diagnostics: ReadDiagnostics) -> pl.Series:
    known = {name: position for position, name in enumerate(diagnostics.files)}
    return frame["file"].replace_strict(known, default=None, return_dtype=pl.UInt32).fill_null(frame["source"])


def _value(path: str) -> pl.Expr:
    field, data = field_of(path), pl.col("data")
    nested = (inside(inside(data, [key]), rest) for key, rest in splits(field))
    return pl.coalesce(inside(pl.col("values"), [path]), inside(data, [field]), *nested)
