"""Whether each run ended on a limit, and on which."""

import polars as pl

from tracekit.conditions.names import LIMIT
from tracekit.frames import has_any
from tracekit.steps.activities import DATA
from tracekit.steps.dialects import CLOSING_TOOLS
from tracekit.steps.spans.exchanges import IS_CALL
from tracekit.steps.tree import holding, nearest

_IS_MODEL = pl.col("role") == "model"
_IS_OK = pl.col("status") == "ok"


def with_limits(spans: pl.DataFrame) -> pl.DataFrame:
    """One span of each run has the value of `LIMIT`, unless the run does not show how it ended."""
    if DATA + LIMIT not in spans.columns:
        return spans
    is_call, ended = _IS_MODEL | IS_CALL, pl.col("ended")
    # A sub-agent's calls lie inside a tool, and do not end the run.
    in_tool = nearest(spans["parent"], spans["role"] == "tool").is_not_null()
    rows = spans.with_columns(
        is_last=is_call & ~in_tool & _is_greatest("t0", is_call),
        # A session may go on in a later file.
        is_latest=_is_greatest("t1", ended.is_not_null()),
        stopped=pl.col("run_status").is_not_null().any().over("run") if has_any(spans, "run_status") else False,
    )
    rows = rows.with_columns(limit=_limit(rows))
    is_closed = pl.col("is_last") & _IS_OK & pl.col("label").is_in(CLOSING_TOOLS)
    by_itself = pl.when(ended.is_not_null().any().over("run")).then(pl.col("is_latest") & ended).otherwise(_answered())
    value = pl.when(pl.col("limit").is_not_null().any().over("run")).then("limit")
    rows = rows.select("run", limit=value.when(by_itself | is_closed).then(pl.lit("")))
    is_first = pl.col("limit").is_not_null().cum_sum().over("run") == 1
    # A limit of no known kind may be a person who stopped the run.
    limit = rows.select(pl.when(is_first, pl.col("limit") != "other").then("limit")).to_series()
    return spans.with_columns(limit.alias(DATA + LIMIT))


def _is_greatest(time: str, among: pl.Expr) -> pl.Expr:
    return among & (pl.col(time) == pl.when(among).then(time).max().over("run"))


def _limit(rows: pl.DataFrame) -> pl.Expr:
    stated = pl.when(pl.col("ended").is_null() | pl.col("is_latest")).then(DATA + LIMIT)
    cut = pl.col("out_of_tokens") & (pl.col("gave_up") | (_IS_MODEL & pl.col("is_last")))
    # Only some of the spans that an error passes through have its message.
    kind = pl.when(cut.any().over("run")).then(pl.lit("tokens")).otherwise(pl.lit("steps"))
    is_outside_steps = rows.select((pl.col("answers_at_limit") & _IS_OK).gather("parent")).to_series()
    if is_outside_steps.any():
        is_step = rows["role"].is_null() & holding(rows["parent"], (rows["role"] == "model").fill_null(False))
        is_outside_steps &= rows["parent"].is_in(rows["parent"].filter(is_step).implode())
    is_forced = _IS_MODEL & pl.col("is_last") & is_outside_steps
    return pl.coalesce(stated, pl.when(cut | pl.col("gave_up") | is_forced).then(kind))


def _answered() -> pl.Expr:
    """The last call is a reply that asks for no tool, or the framework's own tool for an answer."""
    asked = pl.col("asked")
    asks_nothing = asked.is_null() & (pl.col("is_final") | asked.is_not_null().any().over("run"))
    is_answer = (_IS_MODEL & asks_nothing) | (pl.col("role") == "plumbing")
    return pl.col("is_last") & _IS_OK & ~pl.col("stopped") & is_answer
