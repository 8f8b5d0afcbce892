"""Steps in order within their runs, each with its number, its end, and the interval by which it is ordered."""

from typing import NamedTuple

import polars as pl

from tracekit.frames import has_any, row_code, total
from tracekit.model import MILLISECOND
from tracekit.read.batches import Kind
from tracekit.rules.machine import Machine
from tracekit.steps.activities import USAGE, after, before, data_columns, lengthened, place_in_run, run_code
from tracekit.steps.events.runs import by_time

_T0, _T1 = pl.col("t0"), pl.col("t1")
_OF_A_RECORD = ("t0", "t1", "status", "unclear", "incomplete", "lasts_on", "label", "file", "line")
DONE = pl.when(~pl.col("lasts_on").fill_null(False)).then("end").fill_null(pl.col("start"))  # When its work was over.


class Ordered(NamedTuple):
    steps: pl.DataFrame
    merged: pl.DataFrame
    """The `row` of each activity that was merged into the step before, and that step's row as `head`."""
    records: pl.DataFrame
    """If `repeats: merge` joined any: what each record said before that, by the `row` of its step."""


def in_order(steps: pl.DataFrame, kind: Kind, rules: Machine, holds: pl.Series | None = None) -> Ordered:
    """`holds` marks the steps that have others inside them."""
    if has_any(steps, "cohort"):
        steps = _with_cohorts_overlapping(steps)
    if kind != "steps" and (steps["t0"] != steps["t1"]).any():
        # Clocks round, so neighbours can seem to overlap by a little.
        slack = pl.when("guarded").then(0).otherwise(((_T1 - _T0) // 4).clip(0, MILLISECOND // 2))
        starts = steps["t0"]
        steps = steps.with_columns(t0=_T0 + slack, t1=pl.max_horizontal(_T1 - slack, _T0 + slack))
        if holds is not None and holds.any():
            steps = _with_holders_first(steps, starts, holds)
    steps = by_time(steps, []) if kind == "events" else steps.sort(run_code, "t0", maintain_order=True)
    merged, records = pl.DataFrame(schema={"row": pl.UInt32, "head": pl.UInt32}), pl.DataFrame()
    follows, previous = (pl.col("state") == before(pl.col("state"))) & (before(_T1) <= _T0), before(pl.col("status"))
    if has_any(steps, "snapshot") or (steps["status"] == "interrupted").any():
        goes_on = (previous == "interrupted") | ((previous != "error") & pl.col("snapshot"))
        steps, merged = _merged(steps, steps.select((follows & goes_on).fill_null(False)).to_series(), merged)
    if rules.trace.repeats == "merge":
        joins = steps.select((follows & (previous != "error")).fill_null(False)).to_series()
        records = _records(steps, joins) if joins.any() else records
        steps, merged = _merged(steps, joins, merged)
    if steps["lasts_on"].any():
        end = pl.when("lasts_on").then(after(pl.col("start"))).otherwise("end")
        steps = steps.with_columns(end=end).with_columns(
            duration=pl.when("lasts_on").then((pl.col("end") - pl.col("start")).clip(0)).otherwise("duration")
        )
    steps = steps.with_columns(step=place_in_run + 1)
    return Ordered(steps, merged, records)


def _with_holders_first(steps: pl.DataFrame, starts: pl.Series, holds: pl.Series) -> pl.DataFrame:
    """A short step gets less slack than the step around it, and must not come before that one."""
    times = steps.select("run", "t0", "t1", start=starts, holds=holds).with_row_index("at")
    times = times.sort(run_code, "start", -_T1, maintain_order=True)
    rank = pl.int_range(pl.len())
    earliest = ((_T0 - rank).cum_min(reverse=True) + rank).clip(pl.col("start")).over(run_code.set_sorted())
    return steps.with_columns(times.select(t0=pl.when("holds").then(earliest).otherwise(_T0).sort_by("at")))


def _with_cohorts_overlapping(steps: pl.DataFrame) -> pl.DataFrame:
    """Stretch each lane of a cohort over the whole cohort. Within a lane, attempts stay one after the other."""
    rows = steps["cohort"].is_not_null().arg_true()
    own = steps.select("run", "cohort", "lane", "t0", "t1")[rows]
    own = own.with_columns(cohort=row_code(2), lane=row_code(3))  # One number for each is faster to group by.
    shared = pl.col("lane").min().over("cohort") < pl.col("lane").max().over("cohort")
    stretched = own.select(
        t0=pl.when(shared & (_T0.min().over("lane") == _T0)).then(_T0.min().over("cohort")).otherwise(_T0),
        t1=pl.when(shared & (_T1.max().over("lane") == _T1)).then(_T1.max().over("cohort") + 4).otherwise(_T1),
    )
    return steps.with_columns(steps[times.name].clone().scatter(rows, times) for times in stretched)


def _records(steps: pl.DataFrame, joins: pl.Series) -> pl.DataFrame:
    """A heartbeat need not say again what has not changed. A call with an end of its own has only its own values."""
    values = pl.col("actor", *data_columns(steps))
    steps = steps.with_columns(
        row=pl.when(~joins).then("row").forward_fill(), since=(~(joins & pl.col("lasts_on").fill_null(False))).cum_sum()
    )
    return steps.select("row", *_OF_A_RECORD, values.forward_fill().over("since"), done=DONE)


def _merged(steps: pl.DataFrame, joins: pl.Series, merged: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each step that `joins` becomes a part of the one before. `merged` lists those that did so earlier."""
    if not joins.any():
        return steps, merged
    moved = steps.select("row", head=pl.when(~joins).then("row").forward_fill()).filter(joins)
    merged = merged.with_columns(pl.col("head").replace(moved["row"], moved["head"]))
    changes = lengthened() | {"unclear": pl.col("unclear").last()} | {name: total(name) for name in USAGE}
    changes |= {name: pl.col(name).drop_nulls().last() for name in data_columns(steps)}
    joined = steps.group_by((~joins).cum_sum().alias("group"), maintain_order=True).agg(**changes)
    return steps.filter(~joins).with_columns(joined.drop("group")), pl.concat([merged, moved])
