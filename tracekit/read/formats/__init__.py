"""The formats that tracekit reads. Each is told from its content, and the first that claims a value reads it."""

from tracekit.read.formats import otlp, sdk, xstate
from tracekit.read.formats.format import Format, Log

FORMATS: tuple[Format, ...] = (otlp.FORMAT, sdk.FORMAT, xstate.FORMAT)
LOGS: tuple[Log, ...] = ()
