"""Events that start and end a node, paired into activities, with the tools called inside them."""

import polars as pl

from tracekit.conditions.names import LIMIT
from tracekit.frames import changed_where, has_any, left_join, total
from tracekit.steps.activities import (
    DATA,
    ERROR,
    INTERRUPTED,
    NAME,
    OWN_SCORE,
    OWN_TASK,
    USAGE,
    completed,
    data_columns,
    ends_run,
    fold,
    lengthened,
)

_KIND = pl.col("kind")
_NODE = ("run", "label")
_CLOSES = _KIND.is_in(["end", "fail", "interrupt"])
_KEYED = pl.col("key").is_not_null()  # It says which step it belongs to.
_NEVER = 2**62


def paired(events: pl.DataFrame) -> pl.DataFrame:
    """`events` are in order within their runs."""
    latest = pl.when(_KIND.is_in(["start", "state"])).then("label").forward_fill().over("run")
    inside = pl.col("inside") if "inside" in events.columns else pl.lit(None, NAME)
    events = events.with_columns(
        label=pl.when(_CLOSES).then(pl.coalesce("label", latest)).otherwise("label"),
        inside=pl.when(_KIND == "tool").then(pl.coalesce(inside, latest)),
        next_time=pl.col("start").backward_fill().over("run"),
        status=pl.when(_KIND == "fail").then(ERROR).when(_KIND == "interrupt").then(INTERRUPTED).otherwise("status"),
    )
    key = pl.col("key") if "key" in events.columns else pl.lit(None, pl.Int64)
    extra = events.select("kind", "inside", "next_time", key=key)
    frame = pl.concat([completed(events), extra], how="horizontal").with_row_index("row")
    frame = _with_resumptions(_with_ends(_with_start_rows(frame)))
    return completed(_with_run_totals(_with_tools(frame)))


def _with_start_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Give each end the position of its start as `head`: by its key, or else the node's oldest that is still open."""
    opens, closes = (_KIND == "start") & ~_KEYED, _CLOSES & ~_KEYED
    frame = frame.with_columns(balance=pl.when(opens).then(1).when(closes).then(-1).otherwise(0).cum_sum().over(_NODE))
    # An end has no start if it takes the count of open starts to a new low below zero.
    lowest = pl.col("balance").cum_min().clip(upper_bound=0)
    frame = frame.with_columns(unmatched=(lowest < lowest.shift(fill_value=0)).over(_NODE))
    closes &= ~pl.col("unmatched")
    frame = frame.with_columns(turn=pl.when(closes).then(closes.cum_sum().over(_NODE)))
    starts = frame.filter(opens).select(*_NODE, turn=pl.col("row").cum_count().over(_NODE), head="row")
    frame = left_join(frame, starts, *_NODE, "turn")
    if has_any(frame, "key"):
        frame = frame.with_columns(head=pl.when(_KEYED & _CLOSES).then(_start_by_key(frame)).otherwise("head"))
        frame = frame.with_columns(unmatched=pl.col("unmatched") | (_KEYED & _CLOSES & pl.col("head").is_null()))
    running = _KEYED & (_KIND == "start")
    unmatched_end = pl.col("unmatched") & _KIND.is_in(["end", "fail"]) & pl.col("label").is_not_null()
    # An interrupt outside any node pauses the run, if nothing follows it.
    pauses = pl.col("unmatched") & (_KIND == "interrupt") & ends_run
    length = pl.col("duration")
    return frame.with_columns(
        role=pl.when((_KIND == "start") | unmatched_end).then(pl.lit("node"))
        .when(_KIND.is_in(["state", "tool"])).then(_KIND.cast(pl.String)).cast(frame.schema["role"]),
        run_status=pl.when(pauses).then("status").when(_KIND == "abort").then(ERROR),
        end=pl.when(unmatched_end & length.is_not_null()).then("start").otherwise("end"),
        start=pl.when(unmatched_end).then(pl.col("start") - length.fill_null(0)).otherwise("start"),
        lasts_on=pl.when((_KIND == "tool") | running).then(False).otherwise("lasts_on"),
        t1=pl.when(running).then(_NEVER).otherwise("t1"),
        unclear=pl.when(_KIND != "start").then("unclear"),
        # Where a run logs no ends at all, a start is all there is to a step.
        incomplete=running | (opens & (_KIND.is_in(["end", "fail"]).any() & ~(_KIND == "finish").any()).over("run")),
    )  # fmt: skip


def _start_by_key(frame: pl.DataFrame) -> pl.Series:
    """Two processes may write the same step id. Their ends then go to the starts in turn, and any more to the last."""
    step = (*_NODE, "key")
    opens, ends = _KIND.is_in(["start", "tool"]), _KIND.is_in(["end", "fail"])
    if not frame.filter(opens & _KEYED).select("run", "key").is_duplicated().any():
        return frame.select(pl.when(opens).then("row").forward_fill().over("run", "key")).to_series()
    turns = frame.select(*step, turn=pl.min_horizontal(ends.cum_sum() - ends + 1, opens.cum_sum()).over(step))
    starts = frame.filter(opens).select(*step, "row", turn=pl.col("row").cum_count().over(step))
    return left_join(turns, starts, *step, "turn")["row"]


def _with_ends(frame: pl.DataFrame) -> pl.DataFrame:
    start, end = pl.first, pl.last
    finish = pl.coalesce(start("start") + end("duration"), end("start"))
    # An end without a time came before the next event that has one.
    latest = pl.coalesce(end("start"), pl.min_horizontal(finish, end("next_time")), end("t0"))
    length = pl.coalesce(end("duration"), finish - start("start"))
    frame = fold(
        frame,
        frame["head"],
        end=finish,
        duration=length,
        # To a guard, a step that waits for a person is still running.
        t1=pl.when(start("guarded") & (end("status") == "interrupted")).then(_NEVER).otherwise(latest),
        lasts_on=length.is_null(),
        incomplete=pl.lit(False),
        status=end("status"),
        unclear=end("unclear"),
        unpriced=pl.col("unpriced").any(),
        **{name: pl.col(name).drop_nulls().last() for name in (*USAGE, "model")},
        **{name: pl.col(name).drop_nulls().first() for name in ("actor", "event")},
    )
    return frame.with_columns(pl.when(pl.col("head").is_null()).then(pl.col(USAGE)))


def _with_resumptions(frame: pl.DataFrame) -> pl.DataFrame:
    """A node that goes on after an interrupt is the same activity."""
    is_node = pl.col("role") == "node"
    visit = [*_NODE, is_node]
    resumes = is_node & (pl.col("status").shift().over(visit) == "interrupted").fill_null(False)
    frame = frame.with_columns(resumes=resumes)
    head = pl.when("resumes").then(pl.when(~pl.col("resumes")).then("row").forward_fill().over(visit))
    frame = fold(
        frame,
        frame.select(head).to_series(),
        **lengthened(),
        unclear=pl.last("unclear"),
        **{name: total(name) for name in USAGE},
    )
    return frame.with_columns(pl.when(~pl.col("resumes").fill_null(False)).then(pl.col(USAGE)))


def _with_tools(frame: pl.DataFrame) -> pl.DataFrame:
    latest = pl.when(pl.col("role").is_in(["node", "state"])).then("row").forward_fill()
    enclosing = latest.over("run", pl.coalesce("inside", "label"))
    return frame.with_columns(changed_where(_KIND == "tool", parent=enclosing))


def _with_run_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """The totals on a run's last event repeat those of its nodes, so they count only where the nodes have none."""
    of_steps = [name for name in data_columns(frame) if name not in (DATA + OWN_SCORE, DATA + OWN_TASK, DATA + LIMIT)]
    closing = _KIND.is_in(["finish", "abort"])
    return frame.with_columns(
        pl.when(~closing | (pl.col(USAGE).filter(~closing).count().over("run") == 0)).then(pl.col(USAGE)),
        pl.when(pl.col("role").is_not_null() | (_KIND == "message")).then(pl.col(of_steps)),
        pl.when(_KIND != "message").then("start"),  # A run lasts as long as its steps do.
        run_status=pl.coalesce("run_status", pl.when(closing & (pl.col("status") == "error")).then("status")),
    )
