"""What came before what, as lazy frames. A step is known by `id`, and ids rise through each run."""

import polars as pl

_ID = pl.col("id")


def numbered(steps: pl.LazyFrame, names: dict[str, str]) -> pl.LazyFrame:
    known = pl.Enum(sorted(set(names.values())))
    return steps.select(
        pl.col("state", "from", "retried").cast(pl.String).replace_strict(names, default=None, return_dtype=known),
        "step",
        "t0",
        "t1",
        run=(pl.col("step") == 1).cum_sum(),
        ok=pl.col("status") == "ok",
        failed=pl.col("status") == "error",
    ).with_row_index("id")


OVERLAPS_PREVIOUS = (pl.col("step") > 1) & (pl.col("t0") < pl.col("t1").shift())


def precedes(end: str, ended: str, start: str, started: str) -> pl.Expr:
    """Whether one step ended before another began, from a time and an id of each."""
    return (pl.col(end) < pl.col(start)) | ((pl.col(end) == pl.col(start)) & (pl.col(ended) < pl.col(started)))


def links(steps: pl.LazyFrame, overlapping: bool) -> pl.LazyFrame:
    """An `id` and a `source` for each predecessor of each step, where every move is legal.

    A table that has all these moves finds the same predecessors, which is why it passes its own input.
    """
    has_overlap = OVERLAPS_PREVIOUS.any().over("run") if overlapping else pl.lit(False)
    plain = steps.filter(~has_overlap, pl.col("step") > 1).select("id", source=_ID - 1)
    return pl.concat([plain, _frontier(steps.filter(has_overlap))]) if overlapping else plain


def _frontier(steps: pl.LazyFrame) -> pl.LazyFrame:
    """Predecessors under overlap: the steps that have ended, less those with a successor that has ended too.

    When steps are numbered in the order in which they end, these are one range of numbers.
    """
    marks = pl.concat(steps.select("run", "id", time=time, ends=time == "t1") for time in ("t0", "t1"))
    marks = marks.sort("run", "time", "id", "ends").with_columns(ended=pl.col("ends").cum_sum().cast(pl.Int64))
    seen = pl.col("ended").first().over("id")
    marks = marks.with_columns(seen=pl.when(pl.col("ends") | (_ID.min().over("run") == _ID)).then(seen))
    marks = marks.with_columns(closed=pl.col("seen").cum_max().forward_fill())
    ranges = marks.filter(~pl.col("ends"), pl.col("ended") > pl.col("closed"))
    pairs = ranges.select("id", ended=pl.int_ranges(pl.col("closed") + 1, pl.col("ended") + 1)).explode("ended")
    return pairs.join(marks.filter("ends").select("ended", source="id"), on="ended").select("id", "source")


def first_steps(steps: pl.LazyFrame) -> pl.LazyFrame:
    """For each run and state, the first step to begin (`t0`, `id`) and the first to succeed (`t1`, `done`)."""
    began = steps.group_by("run", "state").agg(pl.col("t0", "id").first())
    done = steps.filter("ok").group_by("run", "state").agg(pl.col("t1").min(), done=_ID.get(pl.col("t1").arg_min()))
    return began.join(done, on=["run", "state"], how="left")
