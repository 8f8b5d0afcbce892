"""OTLP's keys, integers and attribute values, in each way that JSON writers spell them."""

import re
from collections.abc import Iterable
from typing import Any

from tracekit.read.formats.format import Record, any_of
from tracekit.read.items import LINK
from tracekit.read.times import nanoseconds


def camel_keys(record: Record) -> dict[str, Any]:
    return {re.sub("_(.)", lambda found: found[1].upper(), key) if "_" in key else key: record[key] for key in record}


def is_error(status: Any) -> bool:
    """By number or by name, bare or in an object."""
    if isinstance(status, dict):
        status = next((status[key] for key in ("code", "status_code", "statusCode") if key in status), None)
    return str(status).upper() in ("2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR")


def as_attributes(events: object, code: object, message: object, links: Iterable[object]) -> dict[str, str]:
    """A span's status, under OpenTelemetry's names for other formats, and the trace that it links to, if only one.

    An OK status matters only beside `events`, where it says that an exception was handled.
    """
    traces = {each.hex() if isinstance(each, bytes) else str(each or "") for each in links}
    found = {
        "otel.status_code": "OK" if events and str(code).upper().endswith(("1", "OK")) else "",
        "otel.status_description": str(message or ""),
        LINK: traces.pop() if len(traces) == 1 else "",
    }
    return {key: text for key, text in found.items() if text}


def recorded_as_attributes(span: Record) -> dict[str, str]:
    """The same for an OTLP span as JSON, with keys in camel case."""
    status = camel_keys(span["status"]) if isinstance(span.get("status"), dict) else {"code": span.get("status")}
    links = (camel_keys(each) for each in span.get("links") or ())
    code, message = any_of(status, "code", "statusCode"), any_of(status, "message", "description")
    return as_attributes(span.get("events"), code, message, (each.get("traceId") for each in links))


def unix_nano(time: Any) -> int:
    return nanoseconds(_whole(time or 0))


def _whole(number: Any) -> Any:
    """Some JavaScript exporters write a 64-bit integer as its two halves."""
    return (int(number["high"]) << 32) + (number["low"] & 0xFFFFFFFF) if isinstance(number, dict) else number


def attribute_values(attributes: Any) -> dict[str, Any]:
    if isinstance(attributes, dict):
        return attributes
    return {str(each["key"]): any_value(each.get("value")) for each in attributes or ()}


def any_value(wrapped: Any) -> Any:
    if not isinstance(wrapped, dict):
        return wrapped
    for kind, value in camel_keys(wrapped).items():
        if value is None:
            continue
        if kind == "arrayValue":
            return [any_value(each) for each in value.get("values") or ()]
        if kind == "kvlistValue":
            return attribute_values(value.get("values"))
        return int(_whole(value)) if kind == "intValue" else value
    return None
