"""The keys by which several traces may be one run, so that they can be brought together before they are checked.

Joining unrelated traces here only makes a partition larger; `replays` and `resumptions` separate the runs later.
"""

from typing import NamedTuple

import polars as pl

from tracekit.frames import hashed
from tracekit.rules.keys import Trace
from tracekit.rules.paths import own_path
from tracekit.steps.activities import DATA


class CorrelationKey(NamedTuple):
    value: pl.Expr
    """What traces may share: a hash, or the text that their run is called by."""
    binds: pl.Expr
    """A trace with such a span is joined to all that share one of its values."""


def correlation_keys(trace: Trace, trace_column: str) -> dict[str, CorrelationKey]:
    """Each key by its name, for described spans. The column `trace_column` identifies their traces."""
    may_share = pl.col("copied").fill_null(pl.col("history").is_not_null()) | pl.col("continued_in").is_not_null()
    keys = {"replay": _binding_key("replayed_in"), "history": CorrelationKey(pl.col("history"), may_share)}
    if trace.run == "trace":
        return keys
    if trace.run is not None:
        column = "conversation" if trace.run == "conversation" else DATA + own_path(trace.run)
        return keys | {column: _binding_key(column)}
    paused = pl.col("status") == "interrupted"
    no_conversation = pl.col("conversation").is_null().all().over(trace_column)
    node = pl.format("{} {}", "node", pl.col("round").fill_null(-1))
    return keys | {
        "thread": CorrelationKey(pl.col("conversation"), paused | pl.col("round").is_not_null()),
        "visit": CorrelationKey(pl.when(no_conversation).then(pl.coalesce("visit", hashed(node))), paused),
        "call": CorrelationKey(pl.when(no_conversation).then("call_id"), paused),
        # These get a hash of their own, so that they do not join a conversation's calls by ids that repeat.
        "retry": CorrelationKey(~pl.col("continues"), pl.col("continues").is_not_null()),
        "retried": CorrelationKey(~pl.col("call_id"), pl.lit(False)),
        "link": CorrelationKey(pl.col("link"), pl.col("link").is_not_null() | pl.col("follows_link")),
        "linked": CorrelationKey(hashed(pl.col("trace")), pl.lit(False)),
    }


def _binding_key(column: str) -> CorrelationKey:
    return CorrelationKey(pl.col(column), pl.col(column).is_not_null())


def may_be_correlated(spans: pl.DataFrame, trace: Trace, with_calls: bool) -> bool:
    """`with_calls` says that tool calls are read from the models' messages, which may join any traces."""
    if with_calls:
        return True
    binding = (key.binds.any() for key in correlation_keys(trace, "trace").values())
    return bool(spans.select(pl.any_horizontal(binding)).item())
