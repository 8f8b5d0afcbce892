"""The formats that tracekit reads. Each is recognized by its content, and the first that claims a value reads it.

OTLP is asked first, so its files are read without importing the others.
"""

from collections.abc import Iterator
from functools import cache

from tracekit.read.formats import otlp
from tracekit.read.formats.format import Format, Log, RowFormat


def value_formats() -> Iterator[Format]:
    yield otlp.FORMAT
    yield from _other_formats()


@cache
def _other_formats() -> tuple[Format, ...]:
    from tracekit.read.formats import (
        foreman,
        jaeger,
        langfuse,
        langsmith,
        mlflow,
        n8n,
        sdk,
        span_rows,
        temporal,
        transcripts,
        xstate,
        zipkin,
    )

    return (
        jaeger.FORMAT,
        zipkin.FORMAT,
        langfuse.FORMAT,
        langsmith.FORMAT,
        mlflow.FORMAT,
        sdk.FORMAT,
        xstate.FORMAT,
        n8n.FORMAT,
        *transcripts.FORMATS,
        temporal.FORMAT,
        foreman.FORMAT,
        span_rows.FORMAT,
    )


@cache
def row_formats() -> tuple[RowFormat, ...]:
    from tracekit.read.formats import langfuse, langsmith, mlflow, span_rows

    return mlflow.ROWS, langsmith.ROWS, langfuse.ROWS, span_rows.ROWS


@cache
def log_formats() -> tuple[Log, ...]:
    from tracekit.read.formats import transcripts

    return transcripts.LOGS
