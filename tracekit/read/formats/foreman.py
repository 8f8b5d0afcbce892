"""The events.jsonl of ThruWire's Foreman. Each worker is a node, named after its type."""

from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format
from tracekit.read.items import Event, Item, Skipped
from tracekit.read.projection import Projection

_KEYS = {"event_id", "run_id", "timestamp", "event_type", "payload"}
_SUBJECTS = (b'"FACTORY_', b'"WORKER_', b'"VERIFICATION_', b'"FOREMAN_', b'"TEST_RESULT"')
_LIFECYCLE = {
    "WORKER_STARTED": "node.started",
    "WORKER_COMPLETED": "node.completed",
    "WORKER_FAILED": "node.failed",
    # The supervisor stops a worker that is stuck or astray, and the next one is a retry.
    "WORKER_STOPPED": "node.failed",
    "VERIFICATION_STARTED": "node.started",
    "VERIFICATION_COMPLETED": "node.completed",
    "FACTORY_FINISHED": "workflow.completed",
    "FACTORY_FAILED": "workflow.failed",
    "FACTORY_ESCALATED": "interrupt.raised",
}


def _claims(value: Json) -> bool:
    return value.members.keys() == _KEYS and bytes(value.members["event_type"]).startswith(_SUBJECTS)


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    record = value.value
    kind, payload = _LIFECYCLE.get(record["event_type"]), record["payload"] or {}
    if kind is None:
        yield Skipped("record", "of Foreman that neither starts nor ends a worker")
        return
    event = {"run": record["run_id"], "time": record["timestamp"], "type": kind, "payload": payload}
    if kind.startswith("node."):
        event |= {"node": payload.get("worker_type") or "worker", "actor": payload.get("worker_id")}
    # A verification is "completed" however it went.
    if kind == "node.completed" and payload.get("status", "completed") != "completed":
        event["type"] = "node.failed"
    yield Event(event, value.line)


FORMAT = Format("Foreman events", _claims, _read)
