"""The usual names of an event's fields. Of several that a record has, the first in its list wins."""

import re
from functools import cache

from tracekit.model import RECORD_KEY

SYNONYMS: dict[str, tuple[str, ...]] = {
    "run": (
        "run_id", "run", "case:concept:name", "case_id", "case", "execution_id", "workflow_id", "trace_id",
        "session_id", "session", "thread_id", "conversation_id", "job_id", "task_id", "request_id",
    ),
    "conversation": ("conversation_id", "conversation", "session_id", "session", "thread_id"),
    "trace": ("trace_id", "trace"),
    "state": ("state", "state_name", "concept:name", "activity", "activity_name"),
    "stage": ("node", "node_name", "step_name", "stage", "phase", "step"),
    "to": ("to_state", "to", "next_state", "new_state"),
    "from": ("from_state", "previous_state", "prev_state", "old_state", "from"),
    "time": (
        "timestamp", "ts", "time", "@timestamp", "start", "start_time", "start_timestamp", "started_at",
        "time:timestamp", "at", "event_time", "created_at", "datetime", "date_time", "date",
    ),
    "end": ("end", "end_time", "end_timestamp", "ended_at", "finished_at", "completed_at", "complete_timestamp"),
    "duration": ("duration_ms", "elapsed_ms", "latency_ms", "duration_s", "duration_seconds", "duration"),
    "status": ("status",),
    "error": ("error",),
    "success": ("success", "ok"),
    "actor": ("actor", "agent", "agent_name", "agent_id", "worker", "org:resource"),
    "event": ("event", "trigger", "event_type", "event_name"),
    "type": ("event", "type", "event_type"),
    "lifecycle": ("lifecycle", "lifecycle:transition"),
    "snapshot": ("tracekit.snapshot",),
    "data": ("data", "payload", "state_snapshot", "attributes"),
    "seq": ("seq", "sequence", "sequence_number"),
    "tool": ("tool", "tool_name"),
    "args": ("args", "arguments", "input"),
    "result": ("result", "output"),
    "model": ("model", "model_name"),
    "tokens": ("tokens_used", "tokens", "total_tokens"),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cost": ("cost", "cost_usd"),
}  # fmt: skip

# What a lifecycle event means, by its name.
LIFECYCLE = {
    "node.started": "start",
    "node.completed": "end",
    "node.failed": "fail",
    "tool.called": "tool",
    "interrupt.raised": "interrupt",
    "workflow.completed": "finish",
    "workflow.failed": "abort",
}


@cache
def spellings(field: str) -> tuple[str, ...]:
    """Each synonym as programs write it: run_id, runId, RunId, runID, RUN_ID, run-id, run.id, Run ID."""
    found = []
    for name in SYNONYMS[field]:
        words = name.split("_")
        camel = words[0] + "".join(word.title() for word in words[1:])
        mixed = [camel, camel[0].upper() + camel[1:], " ".join(words).title()]
        found += [name, name.upper(), "-".join(words), ".".join(words), *mixed]
        found += [re.sub("Id$", "ID", each) for each in mixed]
    return tuple(dict.fromkeys(found))


STATE_KEYS = frozenset[str]().union(*map(spellings, ("state", "stage", "to")))

# The columns of a converted table that are no field of an event. The first holds its format version.
CONVERTED = ("tracekit_format", "detail", "wait_ms", "file", "line")
# The same for a guard's record.
RECORDED = (RECORD_KEY, "step_id", "refused_by")
