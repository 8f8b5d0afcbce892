"""What may make several traces one run, for whoever must bring them together before they can be checked.

A tie too many does no harm: `replays` and `resumptions` draw the real lines.
"""

from typing import NamedTuple

import polars as pl

from tracekit.rules.keys import Trace
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA


class CorrelationKey(NamedTuple):
    value: pl.Expr
    """What traces may share: a hash, or the text that their run is called by."""
    binds: pl.Expr
    """A trace with such a span is tied to all that share one of its values."""


def correlation_keys(trace: Trace, home: str) -> dict[str, CorrelationKey]:
    """Each kind of tie by its name, for described spans whose traces the column `home` tells apart."""
    ties = {"replay": _always("replayed_in")}
    if trace.run == "trace":
        return ties
    if trace.run is not None:
        column = "conversation" if trace.run == "conversation" else DATA + own_path(trace.run)
        return ties | {column: _always(column)}
    paused = pl.col("status") == "interrupted"
    alone = pl.col("conversation").is_null().all().over(home)
    node = pl.format("{} {}", "node", pl.col("round").fill_null(-1))
    return ties | {
        "thread": CorrelationKey(pl.col("conversation"), paused | pl.col("round").is_not_null()),
        "visit": CorrelationKey(
            pl.when(alone).then(pl.coalesce("visit", pl.when(node.is_not_null()).then(node.hash()))), paused
        ),
        "call": CorrelationKey(pl.when(alone).then("call_id"), paused),
        # These get a hash of their own, so that they do not tie a conversation's calls by ids that repeat.
        "retry": CorrelationKey(~pl.col("continues"), pl.col("continues").is_not_null()),
        "retried": CorrelationKey(~pl.col("call_id"), pl.lit(False)),
    }


def _always(column: str) -> CorrelationKey:
    return CorrelationKey(pl.col(column), pl.col(column).is_not_null())


def may_be_correlated(spans: pl.DataFrame, trace: Trace) -> bool:
    return bool(
        spans.select(pl.any_horizontal(tie.binds.any() for tie in correlation_keys(trace, "trace").values())).item()
    )
