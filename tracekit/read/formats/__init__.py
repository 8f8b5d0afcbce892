"""The formats that tracekit reads. Each is recognized by its content, and the first that claims a value reads it."""

from tracekit.read.formats import (
    foreman,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    n8n,
    otlp,
    sdk,
    span_rows,
    temporal,
    transcripts,
    xstate,
    zipkin,
)
from tracekit.read.formats.format import Format, Log, RowFormat

FORMATS: tuple[Format, ...] = (
    otlp.FORMAT,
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
ROW_FORMATS: tuple[RowFormat, ...] = (mlflow.ROWS, langsmith.ROWS, langfuse.ROWS, span_rows.ROWS)
LOGS: tuple[Log, ...] = (*transcripts.LOGS,)
