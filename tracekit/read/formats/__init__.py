"""The formats that tracekit reads. Each is recognized by its content, and the first that claims a value reads it."""

from tracekit.read.formats import foreman, jaeger, langfuse, n8n, otlp, sdk, temporal, transcripts, xstate, zipkin
from tracekit.read.formats.format import Format, Log

FORMATS: tuple[Format, ...] = (
    otlp.FORMAT,
    jaeger.FORMAT,
    zipkin.FORMAT,
    langfuse.FORMAT,
    sdk.FORMAT,
    xstate.FORMAT,
    n8n.FORMAT,
    *transcripts.FORMATS,
    temporal.FORMAT,
    foreman.FORMAT,
)
LOGS: tuple[Log, ...] = (*transcripts.LOGS,)
