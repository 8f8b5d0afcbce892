"""Tools that a model asked for, and without whose results it went on."""

import polars as pl

from tracekit.conditions.names import LOST
from tracekit.steps.activities import DATA
from tracekit.steps.columns import column
from tracekit.steps.dialects import CLOSING_TOOLS, declared
from tracekit.steps.spans.attributes import Attributes
from tracekit.steps.spans.exchanges import IS_CALL
from tracekit.steps.spans.messages import messages_in
from tracekit.steps.tree import holding, nearest

_NEED_NO_RESULT = [*CLOSING_TOOLS, *declared("plumbing", "handoffs")]
_HANDOFF = "^(transfer|handoff)_(back_)?to_"
_IS_MODEL = pl.col("role") == "model"


def after_request(rows: pl.DataFrame) -> pl.Series:
    """For each model span, whether its input ends in the model's own words. Null if the input is not recorded."""
    found = pl.repeat(None, len(rows), dtype=pl.Boolean, eager=True)
    if not (keys := [key for key in dict.fromkeys(declared("inputs")) if "@" + key in rows.columns]):
        return found
    models = rows.with_row_index("row").filter(_IS_MODEL, pl.any_horizontal(column(key).is_not_null() for key in keys))
    role = Attributes(rows).of("last_message").str.json_path_match("$.role")
    unclear = models.filter(~role.is_in(["tool", "user"]).fill_null(False))
    ends = []
    for values in unclear.select(map(column, keys)).iter_rows():
        copies = messages_in(dict(zip(keys, values, strict=True)), "inputs", "user")
        own_words = (sent[-1].role in ("assistant", "call") for sent in copies if sent)
        ends.append(next(own_words, False) and all(own_words))
    return found.scatter(models["row"], False).scatter(unclear["row"], pl.Series(ends, dtype=pl.Boolean))


def agent_of(spans: pl.DataFrame) -> pl.Series:
    """What the calls of one agent share. A sub-agent's lie inside a tool."""
    around = nearest(spans["parent"], spans["role"] == "tool")
    return spans.select(pl.struct(pl.col("run", "actor").to_physical(), around=around).hash()).to_series()


def with_lost_results(spans: pl.DataFrame) -> pl.DataFrame:
    if DATA + LOST not in spans.columns:
        return spans
    listed = pl.col(DATA + LOST).str.extract_all(r'"(?:[^"\\]|\\.)*"')
    names = listed.list.eval(pl.element().str.json_path_match("$"))
    first = names.list.eval(pl.element().filter(_needs_result(pl.element()))).list.first()
    stated = pl.when(pl.col(DATA + LOST) != "unknown").then(first.fill_null(""))
    lost = pl.when(listed.is_not_null()).then(stated).otherwise(_from_order(spans))
    return spans.with_columns(lost.alias(DATA + LOST))


def _needs_result(name: pl.Expr) -> pl.Expr:
    return ~name.is_in(_NEED_NO_RESULT) & ~name.str.contains(_HANDOFF)


def _from_order(spans: pl.DataFrame) -> pl.Series:
    """For spans that do not say: no tool began between a request and the next call to the same agent's model."""
    is_inner = ~holding(spans["parent"], (spans["role"] == "model").fill_null(False))
    rows = spans.select("run", "role", "label", "status", "asked", "t0", "t1", "after_request", "is_final", "trace")
    rows = rows.with_columns(agent=agent_of(spans), paused=(pl.col("status") == "interrupted").any().over("run"))
    rows = rows.with_row_index("row").filter(IS_CALL | (_IS_MODEL & is_inner)).sort("t0", maintain_order=True)
    rows = rows.with_columns(calls=IS_CALL.cum_sum().over("run"), all_calls=IS_CALL.sum().over("run"))
    # A call that runs in the background may begin after the model has gone on.
    tool = pl.when(IS_CALL).then(pl.col("label").cast(pl.String)).otherwise("asked")
    rows = rows.with_columns(tool=tool).with_columns(runs_later=IS_CALL.shift(-1).over("run", "tool"))
    ahead = pl.col("calls", "t0", "status", "after_request", "trace").shift(-1).over("agent").name.prefix("next_")
    models = rows.filter(_IS_MODEL).with_columns(ahead, names_tools=pl.col("asked").is_not_null().any().over("run"))
    asked = pl.col("asked")
    is_served = pl.col("next_calls") > pl.col("calls")
    asks_nothing = asked.is_null() & (pl.col("is_final") | pl.col("names_tools"))
    is_lost = pl.all_horizontal(
        asked != "",
        pl.col("all_calls") > 0,
        pl.col("status", "next_status") == "ok",
        pl.col("next_t0") >= pl.col("t1"),
        pl.col("next_trace") == pl.col("trace"),
        pl.col("next_after_request").fill_null(True),
        ~pl.col("paused") & ~pl.col("runs_later").fill_null(False),
    )
    is_fine = pl.col("next_t0").is_null() | is_served | asks_nothing | ~_needs_result(asked)
    lost = models.select(pl.when(is_fine).then(pl.lit("")).when(is_lost).then(asked)).to_series()
    return lost.clear(len(spans)).scatter(models["row"], lost)
