"""Arguments that a tool's span lacks, taken from the model call that asked for it."""

from collections.abc import Collection, Sequence

import polars as pl

from tracekit.steps.activities import DATA
from tracekit.steps.columns import inside

_PREFIX = "args."


def argument_paths(data: Collection[str]) -> list[str]:
    return [path for path in data if path.startswith(_PREFIX)]


def requests_of(calls: Sequence[tuple[pl.Expr, pl.Expr]], paths: Sequence[str]) -> pl.Expr:
    """For a model's span, a list with the `call_id` and the named arguments of each call that it asked for."""
    return pl.concat_list(
        pl.struct(
            pl.when(call.is_not_null()).then(call.hash()).alias("call_id"),
            *(inside(arguments, path.removeprefix(_PREFIX)).alias(DATA + path) for path in paths),
        )
        for call, arguments in calls
    )


def with_requested_arguments(spans: pl.DataFrame) -> pl.DataFrame:
    """One instrumentor flattens a lone text argument, so that only the request still has its name."""
    if "requests" not in spans.columns:
        return spans
    asked = (
        spans.filter(pl.col("role") == "model").select("trace", "t0", "requests").explode("requests").unnest("requests")
    )
    calls = spans.select("trace", "t0", "call_id").join_asof(
        asked.drop_nulls("call_id"), on="t0", by=["trace", "call_id"], check_sortedness=False
    )
    filled = (spans[name].fill_null(calls[name]) for name in calls.columns if name.startswith(DATA))
    return spans.drop("requests").with_columns(filled)
