"""Arguments that a tool's span lacks: taken from the model call that asked for it, or else marked as missing."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from tracekit.conditions.names import ARGS_GAP
from tracekit.frames import hashed
from tracekit.steps.activities import DATA
from tracekit.steps.columns import inside
from tracekit.values import parsed

# Either JSON, or a Python literal or a list that is never closed. A shell line such as `[ -f x ]` is neither.
_STRUCTURED = re.compile(r"""\s*(?:[\[\s]*\{\s*(?:"|$)|(?:\{\s*'|\[\s*(?:["'\[{]|[-0-9.]+,))(?!.*[\]}]\s*$))""", re.S)


def argument_paths(data: Collection[str]) -> list[str]:
    """The paths to read from a model's requests."""
    paths = [path for path in data if path.startswith("args.")]
    return paths and paths + [path for path in ("args", ARGS_GAP) if path in data]


def completeness(arguments: pl.Expr) -> pl.Expr:
    """`whole` or `cut`. It is null where there are none, so that another span of the same call can fill it in."""
    return arguments.map_batches(_completeness, pl.String, is_elementwise=True)


def _completeness(texts: pl.Series) -> pl.Series:
    if texts.null_count() == len(texts):
        return texts
    not_json = texts.filter(texts.str.json_path_match("$").is_null()).drop_nulls()
    cut = pl.Series([text for text in not_json if _STRUCTURED.match(text) and parsed(text) is text], dtype=pl.String)
    return texts.is_in(cut.implode()).replace_strict({True: "cut", False: "whole"}, return_dtype=pl.String)


def with_argument_gaps(spans: pl.DataFrame) -> pl.DataFrame:
    """Turns `completeness` into the values of `ARGS_GAP`, once the spans of each call have been joined."""
    if DATA + ARGS_GAP not in spans.columns:
        return spans
    gap = pl.col(DATA + ARGS_GAP).fill_null("absent")
    return spans.with_columns(pl.when(pl.col("role") == "tool", gap != "whole").then(gap))


def requests_of(calls: Sequence[tuple[pl.Expr, pl.Expr]], paths: Sequence[str]) -> pl.Expr:
    """For a model's span, a list with the `call_id` and the named arguments of each call that it asked for."""

    def value(arguments: pl.Expr, path: str) -> pl.Expr:
        if path == ARGS_GAP:
            return completeness(arguments)
        return arguments if path == "args" else inside(arguments, path.split(".")[1:])

    return pl.concat_list(
        pl.struct(
            hashed(call).alias("call_id"),
            *(value(arguments, path).alias(DATA + path) for path in paths),
        )
        for call, arguments in calls
    )


def with_requested_arguments(spans: pl.DataFrame) -> pl.DataFrame:
    """One instrumentor flattens a lone text argument, so that only the request still has its name."""
    if "requests" not in spans.columns:
        return spans
    asked = spans.filter(role="model").select("trace", "t0", "requests").explode("requests").unnest("requests")
    calls = spans.select("trace", "t0", "call_id").join_asof(
        asked.drop_nulls("call_id"), on="t0", by=["trace", "call_id"], check_sortedness=False
    )
    filled = (spans[name].fill_null(calls[name]) for name in calls.columns if name.startswith(DATA))
    return spans.drop("requests").with_columns(filled)
