"""Steps for which `STATE.result` may be about another entity, such as the latest order and not this one."""

from collections import Counter

import polars as pl

from tracekit.batch.columns import Columns
from tracekit.facts.related import PreviousValue
from tracekit.frames import has_any, per_distinct
from tracekit.rules.readings import result_readers
from tracekit.steps.activities import DATA
from tracekit.steps.columns import inside
from tracekit.values import equal

_SIDES = ("own", "theirs")
_KEY = r'"[^"\\]+"\s*:'


def other_entities(columns: Columns) -> Counter[tuple[str, str]]:
    """By STATE and argument key: the steps whose value differs from that of the latest success of STATE."""
    records, found = columns.records, Counter[tuple[str, str]]()
    if not has_any(records.rows, DATA + "args"):
        return found
    for state, judged in result_readers(records.machine).items():
        rows = records.among(judged)
        pairs = pl.DataFrame(
            {"own": rows[DATA + "args"], "theirs": columns.of(PreviousValue(state, "args", None), rows)}
        )
        own, theirs = (pl.col(side).str.extract_all(_KEY) for side in _SIDES)
        pairs = pairs.filter(pl.col("own") != pl.col("theirs")).with_columns(key=own.list.set_intersection(theirs))
        pairs = pairs.explode("key").drop_nulls("key")
        for (key,), shared in pairs.group_by(pl.col("key").str.extract('"(.*)"')):
            values = shared.select(inside(pl.col(side), [str(key)]) for side in _SIDES)
            values = values.filter(pl.col("own") != pl.col("theirs"))
            if len(values):
                found[state, str(key)] += int((~per_distinct(values, equal, pl.Boolean, *_SIDES)).sum())
    return +found
