"""Chat messages and coding agents' session logs. Each reader fills a `Transcript`, and `spans_of` gives its spans."""

from tracekit.read.formats.transcripts import atif, chat, claude_code, codex, pi, tau

FORMATS = (tau.FORMAT, atif.FORMAT, chat.FORMAT)
LOGS = (claude_code.LOG, codex.LOG, pi.LOG, chat.LOG)
