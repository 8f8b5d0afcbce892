"""A Temporal workflow's history. Its activities, child workflows and Nexus operations are nodes."""

import base64
from collections.abc import Iterator
from typing import Any

import msgspec

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.format import SHAPE_ERRORS, Format, Record, shape_fault
from tracekit.read.items import Item, Span
from tracekit.read.projection import Projection
from tracekit.read.times import nanoseconds

_SUFFIX = "EventAttributes"
_OPENS = {
    "activityTaskScheduled": "activityType",
    "startChildWorkflowExecutionInitiated": "workflowType",
    "nexusOperationScheduled": "operation",
}
_ENDINGS = {"Completed": False, "ContinuedAsNew": False} | dict.fromkeys(
    ("Failed", "TimedOut", "Canceled", "Terminated"), True
)
# Whether each event that ends something is a failure.
_CLOSES = {
    subject + ending: failed
    for subject in ("workflowExecution", "activityTask", "childWorkflowExecution", "nexusOperation")
    for ending, failed in _ENDINGS.items()
} | {"startChildWorkflowExecutionFailed": True}
_LOCAL_ACTIVITY = ("LocalActivity", "core_local_activity")
_WORKFLOW = "workflow"


def _claims(value: Json) -> bool:
    holds_events = "events" in value.members or "history" in value.members
    return holds_events and b'"workflowExecutionStartedEventAttributes"' in value.data


def _read(value: Json, _projection: Projection) -> Iterator[Item]:
    if "events" not in value.members:
        value = value.member("history")
    history = _History(f"#{value.line}")
    for event in value.each("events"):
        try:
            history.add(event.value, event.line)
        except SHAPE_ERRORS as error:
            yield shape_fault("event", error, event.line)
    for span in history.spans.values():
        yield msgspec.structs.replace(span, trace=history.run)


class _History:
    def __init__(self, run: str) -> None:
        self.run = run
        self.spans: dict[str, Span] = {}

    def add(self, event: Record, line: int) -> None:
        # The type is spelled in several ways, and the key of its attributes in one.
        key = next((key for key, held in event.items() if key.endswith(_SUFFIX) and held is not None), None)
        if key is None:
            return
        kind, details, time = key.removesuffix(_SUFFIX), event[key], nanoseconds(event["eventTime"])
        if kind == "workflowExecutionStarted":
            self.run = str(details.get("originalExecutionRunId") or self.run)
            self._open(_WORKFLOW, details["workflowType"]["name"], details, time, line)
        elif kind in _OPENS:
            named = details[_OPENS[kind]]
            self._open(
                key := str(event["eventId"]), named if isinstance(named, str) else named["name"], details, time, line
            )
            # What one workflow task schedules is all under way before any of it is awaited.
            self._note(key, {"tracekit.batch": details.get("workflowTaskCompletedEventId")})
        elif kind == "activityTaskStarted":
            self._note(str(details["scheduledEventId"]), {"tracekit.attempt": details.get("attempt")})
        elif kind in _CLOSES:
            own = kind.startswith("workflow")
            opened = _WORKFLOW if own else str(details.get("scheduledEventId") or details["initiatedEventId"])
            self._close(opened, details.get("result"), time, failed=_CLOSES[kind])
        elif kind == "markerRecorded" and details.get("markerName") in _LOCAL_ACTIVITY:
            self._local_activity(str(event["eventId"]), details, time, line)
        elif kind == "workflowTaskFailed" and details.get("newRunId"):
            # A reset makes a new run, which begins with a copy of the old one's events.
            self.run = str(details["newRunId"])

    def _open(self, key: str, name: object, details: Record, time: int, line: int) -> None:
        role, parent = ("workflow", None) if key == _WORKFLOW else ("node", _WORKFLOW)
        attributes = {"tracekit.role": role, "tracekit.args": _decoded(details.get("input"))}
        self.spans[key] = Span(
            trace="", id=key, parent=parent, name=str(name), start=time, end=None, attributes=attributes, line=line
        )

    def _note(self, key: str, attributes: Record) -> None:
        span = self.spans[key]
        span.attributes = {**span.attributes, **attributes}

    def _close(self, key: str, result: object, time: int, *, failed: bool) -> None:
        self._note(key, {"tracekit.result": _decoded(result)})
        self.spans[key].end, self.spans[key].failed = time, failed

    def _local_activity(self, key: str, marker: Record, time: int, line: int) -> None:
        """It leaves only a marker when it ends, which each SDK fills in its own way."""
        parts = marker.get("details") or {}
        data = _decoded(parts.get("data")) or {}
        name = data.get("activity_type") or data.get("ActivityType") or _decoded(parts.get("type"))
        self._open(key, name or "local activity", parts, time, line)
        self._note(key, {"tracekit.attempt": data.get("attempt") or data.get("Attempt")})
        self._close(key, parts.get("result"), time, failed=bool(marker.get("failure")))


def _decoded(held: Any) -> Any:
    """One payload's value, or a list of several. Payloads that are encrypted or not JSON have none."""
    try:
        values = [decode_json(base64.b64decode(each["data"])) for each in held.get("payloads", [held])]
    except SHAPE_ERRORS:
        return None
    return values[0] if len(values) == 1 else values


FORMAT = Format("Temporal history", _claims, _read)
