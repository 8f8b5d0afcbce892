"""Steps in order within their runs, each with its number, its end, and the interval by which it is ordered."""

import polars as pl

from tracekit.frames import has_any, total
from tracekit.model import MILLISECOND
from tracekit.read.batches import Kind
from tracekit.rules.machine import Machine
from tracekit.steps.activities import USAGE, after, before, data_columns, lengthened, run_code, starts_run
from tracekit.steps.events.runs import by_time

_T0, _T1 = pl.col("t0"), pl.col("t1")


def in_order(steps: pl.DataFrame, kind: Kind, rules: Machine) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The steps, and the `row` and `head` of those that were merged into another."""
    if has_any(steps, "cohort"):
        steps = _with_cohorts_overlapping(steps)
    if kind != "steps" and (steps["t0"] != steps["t1"]).any():
        # Clocks round, so neighbours can seem to overlap by a little.
        slack = pl.when("guarded").then(0).otherwise(((_T1 - _T0) // 4).clip(0, MILLISECOND // 2))
        steps = steps.with_columns(t0=_T0 + slack, t1=pl.max_horizontal(_T1 - slack, _T0 + slack))
    steps = by_time(steps, []) if kind == "events" else steps.sort(run_code, "t0", maintain_order=True)
    steps, merged = _merged(steps, rules.trace.repeats == "merge")
    if steps["lasts_on"].any():
        end = pl.when("lasts_on").then(after(pl.col("start"))).otherwise("end")
        steps = steps.with_columns(end=end).with_columns(
            duration=pl.when("lasts_on").then((pl.col("end") - pl.col("start")).clip(0)).otherwise("duration")
        )
    position = pl.int_range(pl.len(), dtype=pl.UInt32)
    return steps.with_columns(step=position - pl.when(starts_run).then(position).forward_fill() + 1), merged


def _with_cohorts_overlapping(steps: pl.DataFrame) -> pl.DataFrame:
    """Stretch each lane of a cohort over the whole cohort. Within a lane, attempts stay one after the other."""
    shared = pl.col("cohort").is_not_null() & (pl.col("lane").n_unique().over("run", "cohort") > 1)
    cohort, lane = ("run", "cohort"), ("run", "cohort", "lane")
    return steps.with_columns(
        t0=pl.when(shared & (_T0.min().over(lane) == _T0)).then(_T0.min().over(cohort)).otherwise(_T0),
        t1=pl.when(shared & (_T1.max().over(lane) == _T1)).then(_T1.max().over(cohort) + 4).otherwise(_T1),
    )


def _merged(steps: pl.DataFrame, heartbeats: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A step that repeats the one before goes on with it, if that was interrupted or repeats are to be merged."""
    none = pl.DataFrame(schema={"row": pl.UInt32, "head": pl.UInt32})
    if not heartbeats and not has_any(steps, "snapshot") and not (steps["status"] == "interrupted").any():
        return steps, none
    previous = before(pl.col("status"))
    resumes = (previous == "interrupted") & (before(_T1) <= _T0)
    goes_on = resumes | ((previous != "error") & (pl.col("snapshot").fill_null(False) | heartbeats))
    joins = steps.select((goes_on & (pl.col("state") == before(pl.col("state")))).fill_null(False)).to_series()
    if not joins.any():
        return steps, none
    merged = steps.select("row", head=pl.when(~joins).then("row").forward_fill()).filter(joins)
    changes = lengthened() | {name: total(name) for name in USAGE}
    changes |= {name: pl.col(name).drop_nulls().last() for name in data_columns(steps)}
    joined = steps.group_by((~joins).cum_sum().alias("group"), maintain_order=True).agg(**changes)
    return steps.filter(~joins).with_columns(joined.drop("group")), merged
