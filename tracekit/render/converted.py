"""The steps as a table that `lint` can read again. `steps.converted` reads it."""

import io
from collections.abc import Iterator

import polars as pl

from tracekit.frames import without_nulls
from tracekit.render.csv_output import csv_text
from tracekit.results.results import Results
from tracekit.results.tables import step_table
from tracekit.steps.activities import USAGE
from tracekit.steps.converted import FORMAT_VERSION, TEXTS, VERSION_COLUMN, WHOLE_RUN

_TIMES = ("start", "end", "duration_ms", "wait_ms")
_COLUMNS = ("run", "step", "state", "status", *_TIMES, "event", "actor", *USAGE, "data", "file", "line")
_RUNS_AT_ONCE = 50_000
# Text that changes when it is written to CSV and read again: it is trimmed, or escaped for spreadsheets.
_ALTERED_BY_CSV = r"^[\s=+\-@\uff1d\uff0b\uff0d\uff20]|\s$|^$|[;\p{Cc}]"
_JSON_ESCAPES = {chr(code): f"\\u{code:04x}" for code in (ord(";"), *range(0x7F, 0xA0))}


def converted(results: Results, form: str) -> bytes:
    parts = list(_parts(results, protect=form == "csv"))
    table = pl.concat(parts, how="diagonal_relaxed").select(
        pl.lit(FORMAT_VERSION, pl.UInt8).alias(VERSION_COLUMN), *_COLUMNS, "detail"
    )
    if form == "parquet":
        table.write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()
    table = table.with_columns(pl.col("start", "end").dt.to_string("%Y-%m-%dT%H:%M:%S%.9fZ"))
    return (csv_text(table) + "\n" if form == "csv" else table.write_ndjson()).encode()


def _parts(results: Results, protect: bool) -> Iterator[pl.DataFrame]:
    layer = results.main
    runs = layer.runs.with_columns(
        pl.col("run").cast(pl.String), level=pl.lit(layer.level), file=results.file_names(layer.runs["file"])
    )
    runs = runs.with_columns(whole=pl.struct(pl.col(name).cast(kind) for name, kind in WHOLE_RUN.items()))
    on_first_step = runs.select("run", "whole", step=pl.lit(1, pl.UInt32))
    for names in results.run_names.to_frame().iter_slices(_RUNS_AT_ONCE):
        steps = step_table(results, names["run"], also=("t0", "t1", "detail")).unnest("detail")
        start = pl.col("start").cast(pl.Int64)
        steps = steps.join(on_first_step, on=["run", "step"], how="left", maintain_order="left")
        steps = steps.with_columns(
            t0=pl.when(pl.col("t0").ne_missing(start)).then("t0"), t1=pl.when(pl.col("t1") != pl.col("t0")).then("t1")
        )
        stepless = runs.join(names, on="run").join(steps, on="run", how="anti").sort("run")
        stepless = stepless.select("run", "file", "line", "whole", id=0)
        yield from (_with_detail(rows, protect) for rows in (steps.drop("from", "retry", "wave"), stepless))
    yield _with_detail(results.faults.select("file", "line", id=0, fault="cause"), protect)


def _with_detail(rows: pl.DataFrame, protect: bool) -> pl.DataFrame:
    """Packs the extra columns into `detail`. With `protect`, it also gets a copy of text that CSV would alter."""
    if protect:
        texts = pl.col([name for name in TEXTS if name in rows.columns])
        altered = texts.str.contains(_ALTERED_BY_CSV)
        exact = pl.struct(pl.lit(True).alias("any"), pl.when(altered).then(texts))
        rows = rows.with_columns(exact=pl.when(pl.any_horizontal(altered)).then(exact))
    detail = without_nulls(pl.struct("id", pl.exclude("id", *_COLUMNS)).struct.json_encode())
    # As JSON escapes, these characters pass through the CSV writer unchanged.
    return rows.select(
        *(name for name in _COLUMNS if name in rows.columns),
        detail=detail.str.replace_many(_JSON_ESCAPES),
    )
