"""Langfuse: a trace downloaded from its UI, a trace from its API, or observations in a list or one to a line."""

from collections.abc import Collection, Iterator
from typing import Any

from tracekit.read.documents import BROKEN, Json, decode_json
from tracekit.read.formats.cells import structure, time_in
from tracekit.read.formats.format import Format, Record, RowFormat, first_in, has_no_state, item_or_fault
from tracekit.read.formats.otlp_values import camel_keys
from tracekit.read.items import Item, Skipped, Span
from tracekit.read.projection import Projection

_ROLES = {"GENERATION": "model", "TOOL": "tool", "AGENT": "agent"}
_TYPES = (*_ROLES, "SPAN", "EVENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")
_QUOTED_TYPES = frozenset(f'"{name}"'.encode() for name in _TYPES)
# Langfuse derived the type from these, and the dialects get a better name from them than the observation's.
_CONVENTIONS = ("gen_ai.operation.name", "gen_ai.tool.name", "openinference.span.kind", "ai.operationId")
_AMOUNTS = ("usageDetails", "usage", "inputUsage", "outputUsage", "costDetails", "totalCost", "calculatedTotalCost")


def _is_observation(value: Json) -> bool:
    members = value.members
    return (
        (("traceId" in members and "startTime" in members) or ("trace_id" in members and "start_time" in members))
        and "id" in members
        and bytes(members.get("type", b"")) in _QUOTED_TYPES
        and has_no_state(members)
    )


def _is_entry(value: Json) -> bool:
    if "observations" in value.members and _is_observation(first_in(value, "observations", b'"start')):
        return True
    return _is_observation(value)


def _claims(value: Json) -> bool:
    return _is_entry(value) or ("data" in value.members and _is_entry(first_in(value, "data", b'"start')))


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    is_page = not _is_observation(value) and "observations" not in value.members
    for entry in value.each("data") if is_page else [value]:
        if "observations" not in entry.members:
            yield item_or_fault("observation", entry.line, _span, entry.value, {}, entry.line, projection)
            continue
        trace = camel_keys((decode_json(entry.members["trace"]) if "trace" in entry.members else entry.value) or {})
        trace["metadata"] = _mapping(trace.get("metadata"))
        observations = list(entry.each("observations"))
        if not observations:
            yield Skipped("trace", "with no observations")
        for each in observations:
            yield item_or_fault("observation", each.line, _span, each.value, trace, each.line, projection)


def _span(observation: Record, trace: Record, line: int, projection: Projection) -> Span:
    record = camel_keys(observation) if "_" in "".join(observation) else observation
    metadata = _mapping(record.get("metadata"))
    recorded, resource = (_mapping(metadata.pop(key, None)) for key in ("attributes", "resourceAttributes"))
    role, name = _ROLES.get(record["type"]), str(record.get("name") or "")
    wanted = projection.keys_of_span(name)
    attributes = {
        "tracekit.role": role if role == "model" or recorded.keys().isdisjoint(_CONVENTIONS) else None,
        "langfuse.observation.type": record["type"].lower(),
        "input.value": _decoded(record.get("input")) if "input.value" in wanted else None,
        "output.value": _decoded(record.get("output")) if "output.value" in wanted else None,
        "session.id": record.get("sessionId") or trace.get("sessionId"),
        "user.id": record.get("userId") or trace.get("userId"),
        "gen_ai.response.model": record.get("model") or record.get("providedModelName"),
        "metadata": metadata or None,
        **(_usage(record) if any(map(record.get, _AMOUNTS)) else {}),
    }
    start = time_in(record["startTime"])
    return Span(
        trace=str(record["traceId"]),
        id=str(record["id"]),
        parent=str(record.get("parentObservationId") or ""),
        name=name,
        start=start,
        end=start if record["type"] == "EVENT" else time_in(record.get("endTime") or 0),
        failed=record.get("level") == "ERROR",
        attributes={key: value for key, value in attributes.items() if value is not None} | recorded,
        resource=trace.get("metadata", {}) | resource,
        line=line,
    )


def _usage(record: Record) -> dict[str, Any]:
    """Langfuse writes 0 for what was not reported, and keeps cached tokens apart from the other input."""
    details, older = _mapping(record.get("usageDetails")), _mapping(record.get("usage"))

    cached = {key: int(count or 0) for key, count in details.items() if "cache" in key and "miss" not in key}
    written = sum(count for key, count in cached.items() if "creat" in key or "write" in key)

    def tokens(side: str) -> Any:
        keys = [key for key in details if side in key or (side == "input" and key in cached)]
        parts = sum(int(details[key] or 0) for key in keys)
        return record.get(f"{side}Usage") or parts or older.get(side)

    cost = record.get("totalCost") or record.get("calculatedTotalCost")
    usage = {
        "input_tokens": tokens("input"),
        "output_tokens": tokens("output"),
        "total_tokens": details.get("total") or older.get("total"),
        "cache_read.input_tokens": sum(cached.values()) - written,
        "cache_creation.input_tokens": written,
        "cost": cost or _mapping(record.get("costDetails")).get("total"),
    }
    return {f"gen_ai.usage.{key}": amount for key, amount in usage.items() if amount}


def _decoded(value: Any) -> Any:
    """Exports hold JSON as text, and sometimes that text as JSON again."""
    for _ in range(2):
        if not isinstance(value, str) or not value.startswith(("{", "[", '"')):
            break
        try:
            value = decode_json(value)
        except BROKEN:
            break
    return value


def _mapping(value: Any) -> dict[str, Any]:
    value = structure(_decoded(value)) if isinstance(value, str) else value
    return dict(value) if isinstance(value, dict) else {}


def _claims_columns(names: Collection[str]) -> bool:
    keys = camel_keys(dict.fromkeys(names)).keys()
    return {"id", "traceId", "type", "startTime", "parentObservationId"} <= keys and has_no_state(names)


def _read_row(row: Record, line: int, projection: Projection) -> Iterator[Item]:
    yield item_or_fault("observation", line, _span, row, {}, line, projection)


FORMAT = Format("Langfuse", _claims, _read)
ROWS = RowFormat(FORMAT.name, _claims_columns, _read_row)
