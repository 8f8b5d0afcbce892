"""Chat messages and coding agents' session logs. Each reader fills a `Transcript`, and `spans_of` gives its spans."""

from tracekit.read.formats.transcripts import atif, chat, claude_code, codex, inspect_ai, pi, swe_agent, tau

FORMATS = (tau.FORMAT, atif.FORMAT, inspect_ai.FORMAT, swe_agent.FORMAT, swe_agent.MINI_FORMAT, chat.FORMAT)
LOGS = (claude_code.LOG, codex.LOG, pi.LOG, chat.LOG)
