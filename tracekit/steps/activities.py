"""The frame in which events and spans meet: everything that happened, before a level says what is a step.

A row's `parent` is the position of another row, so rows are never removed or reordered; one that turns out to be
nothing loses its role. Of rows that tie in time, the earlier row comes first.
"""

from collections.abc import Callable
from itertools import islice
from typing import cast

import polars as pl

from tracekit.frames import Dtype, changed_where, places_of, positions, total
from tracekit.model import STATUSES

ROLE = pl.Enum(["state", "node", "tool", "handoff", "plumbing", "model", "agent", "workflow"])
STATUS = pl.Enum(STATUSES)
OK, ERROR, INTERRUPTED = (pl.lit(status, STATUS) for status in ("ok", "error", "interrupted"))
RUN = pl.Categorical("tracekit.runs")
NAME = pl.Categorical("tracekit.names")
_FEW_NAMES = 64
DATA = "$"  # The prefix of a column that holds a named value, as text.
# Paths to what a format or a dialect says by itself: a run's score and task, and a failed step's message.
OWN_SCORE, OWN_TASK, OWN_ERROR = OWN_PATHS = ("?score", "?task", "?error")

USAGE = ("input_tokens", "output_tokens", "tokens", "cost")
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens")
COLUMNS: dict[str, Dtype] = {
    "run": RUN,
    "parent": pl.UInt32,
    "role": ROLE,
    "label": NAME,  # What its role calls it, such as the tool's name.
    "converted": NAME,  # Its state, if it was a step of a converted table.
    "name": NAME,  # The span's own name.
    "t0": pl.Int64,  # Its start and end for ordering, which are known even where no time was recorded.
    "t1": pl.Int64,
    "start": pl.Int64,
    "end": pl.Int64,
    "duration": pl.Int64,
    "wait": pl.Int64,  # The part of its duration for which it was interrupted.
    "lasts_on": pl.Boolean,  # It has no end of its own, and lasts until the next step.
    "incomplete": pl.Boolean,  # It should have an end of its own, and has none.
    "status": STATUS,
    "unclear": NAME,  # Its own word for its status, if that is known neither as a success nor as a failure.
    "run_status": STATUS,  # What it says of its whole run.
    "event": NAME,
    "actor": NAME,
    "claimed": NAME,  # Its event's `from`, where that is not where the run was.
    "cohort": pl.UInt64,  # Activities of one cohort overlap, unless they share a lane.
    "lane": pl.UInt64,
    "asked": pl.String,  # The tool that a model call asked for; empty if it is not named.
    "stock": pl.Boolean,  # A node that a framework made, and not the user.
    "model": NAME,
    **dict.fromkeys((*TOKEN_KINDS, "tokens"), pl.Int64),
    "cost": pl.Float64,
    "unpriced": pl.Boolean,  # A call to a model that has no known price, or a cost that is no number.
    "snapshot": pl.Boolean,  # It reports where the run is, which may be where it already was.
    "guarded": pl.Boolean,  # A guard recorded it, so its times are exact and its level is known.
    "history": pl.UInt64,  # What it shares with its copies in forked or resumed sessions.
    "copied": pl.Boolean,  # It may be such a copy; null if the log does not say.
    "file": pl.UInt32,
    "line": pl.UInt32,
}

run_code = pl.col("run").to_physical()
starts_run = run_code.ne_missing(run_code.shift())
ends_run = run_code.ne_missing(run_code.shift(-1))
_row = pl.int_range(pl.len(), dtype=pl.UInt32)
place_in_run = _row - pl.when(starts_run).then(_row).forward_fill()
"""From 0, for a frame in which each run's rows stand together. That spares a window."""


def before(value: pl.Expr) -> pl.Expr:
    """The value in the run's row before, for a frame in which each run's rows stand together."""
    return pl.when(~starts_run).then(value.shift())


def after(value: pl.Expr) -> pl.Expr:
    return pl.when(~ends_run).then(value.shift(-1))


def data_columns(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.startswith(DATA)]


def completed(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with just the columns of activities. One that it lacks is all null, which costs no memory."""
    present = set(frame.columns)
    columns = [
        (pl.col(name) if name in present else pl.lit(None)).cast(kind).alias(name) for name, kind in COLUMNS.items()
    ]
    return frame.select(*columns, *map(pl.col, data_columns(frame)))


def per_name(names: pl.Series, fact: Callable[[str], object], dtype: Dtype) -> pl.Series:
    """A fact about each row's name, worked out once for each distinct name."""
    codes = names.to_physical()
    if (size := cast(int, codes.max() or 0) + 1) <= _FEW_NAMES and codes.count():
        # Asking about names that are not here is quicker than finding out which are.
        every = islice(cast(pl.Categorical | pl.Enum, names.dtype).categories, size)
        return pl.Series(names.name, [None if name is None else fact(name) for name in every], dtype=dtype)[codes]
    distinct = names.unique().drop_nulls()
    facts = pl.Series(names.name, [fact(name) for name in distinct.to_list()], dtype=dtype)
    return facts[places_of(distinct.to_physical(), size)][codes]


def number(text: pl.Expr) -> pl.Expr:
    value = text.cast(pl.Float64, strict=False)
    return pl.when(value.is_between(0, 1e15)).then(value)


def fold(frame: pl.DataFrame, head: pl.Series, **changes: pl.Expr) -> pl.DataFrame:
    """Join activities into one. `head` has, for each that joins an earlier one, the position of that one.

    The head takes the `changes`, which aggregate it with those that join it, and their data and children.
    """
    if head.null_count() == len(head):
        return frame
    own = positions(len(frame))
    target = head.fill_null(own)
    data = data_columns(frame)
    changes |= {name: pl.col(name).drop_nulls().last() for name in data}
    members = frame.with_columns(head=target, own=own).filter(pl.col("head").is_in(head.drop_nulls().implode()))
    joined = members.sort(pl.col("head") != pl.col("own"), "t0", maintain_order=True).group_by("head").agg(**changes)
    position = places_of(joined["head"], len(frame))
    updates = joined.drop("head", *data)[position]
    # Data is gathered, since picking between two columns would copy a long text for each row that shares it.
    place = (position + len(frame)).fill_null(own)
    frame = frame.with_columns(pl.concat([frame[name], joined[name]], rechunk=True).gather(place) for name in data)
    gone = head.is_not_null()
    return frame.with_columns(changed_where(position.is_not_null(), **updates.to_dict())).with_columns(
        parent=pl.when(gone).then(head).otherwise(target.gather(frame["parent"])),
        role=pl.when(~gone).then("role"),
        name=pl.when(~gone).then("name"),
    )


def lengthened() -> dict[str, pl.Expr]:
    """The changes that make one long activity of several in a row."""
    last = {name: pl.col(name).last() for name in ("end", "lasts_on", "incomplete", "status")}
    whole = pl.coalesce(pl.col("end").last() - pl.col("start").first(), total("duration"))
    gaps = pl.when(pl.col("status") == "interrupted").then(pl.col("start").shift(-1) - pl.coalesce("end", "start"))
    waited = pl.coalesce(gaps, "wait").sum()
    return last | {"t1": pl.col("t1").max(), "duration": whole, "wait": pl.when(waited > 0).then(waited)}


def only(activities: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    """Some of the rows, with their parents renumbered."""
    parent = places_of(kept.arg_true(), len(kept)).gather(activities["parent"])
    return activities.with_columns(parent=parent).filter(kept)


def in_time_order(rows: pl.DataFrame) -> pl.Series:
    """The rows' beginnings and ends, by run, time and row. Of N rows, row R begins as R and ends as N + R."""
    turn = positions(2 * len(rows))
    paired = turn // 2 + turn % 2 * len(rows)
    times = pl.concat([rows["t0"], rows["t1"].alias("t0")], rechunk=True)[paired]
    marks = pl.DataFrame([rows["run"].to_physical()[turn // 2], times, paired.alias("mark")])
    return marks.sort("run", "t0", maintain_order=True)["mark"]
