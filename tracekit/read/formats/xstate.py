"""The events of XState's inspector. Only a snapshot says where a machine is."""

from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format
from tracekit.read.items import Event, Item, Skipped
from tracekit.read.projection import Projection


def _claims(value: Json) -> bool:
    members = value.members
    return "sessionId" in members and "type" in members and bytes(members["type"]).startswith(b'"@xstate.')


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    record = value.value
    if record["type"] != "@xstate.snapshot":
        yield Skipped("record", "of XState's inspector with no snapshot")
        return
    snapshot, session = record["snapshot"], record["sessionId"]
    if record.get("rootId") not in (None, session) or not snapshot.get("value"):
        yield Skipped("snapshot", "of an actor other than the root machine")
        return
    event = {
        "run": session,
        "state": " + ".join(sorted(_active(snapshot["value"]))),
        "event": (record.get("event") or {}).get("type"),
        "context": snapshot.get("context"),
        # There is a snapshot after every event, even one that was refused or that nothing handles.
        "tracekit.snapshot": True,
    }
    if "createdAt" in record:
        event["time"] = record["createdAt"]
    if snapshot.get("status") == "error":
        event["status"] = "error"
    yield Event(event, value.line, local=True)


def _active(value: object) -> list[str]:
    """The paths of the innermost active states. Parallel regions have one each."""
    if not isinstance(value, dict):
        return [str(value)]
    return [path for key, inner in value.items() for path in [f"{key}.{each}" for each in _active(inner)] or [key]]


FORMAT = Format("XState inspector", _claims, _read)
