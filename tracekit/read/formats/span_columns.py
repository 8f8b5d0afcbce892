"""The columns of a table with one span in each row, as tracing stores and warehouses name them."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from tracekit.model import MILLISECOND, SECOND

_UNITS = {
    **dict.fromkeys(["ns", "nano", "nanos", "nanoseconds"], 1),
    **dict.fromkeys(["us", "micro", "micros", "microseconds"], 1000),
    **dict.fromkeys(["ms", "milli", "millis", "milliseconds"], MILLISECOND),
    **dict.fromkeys(["s", "sec", "secs", "seconds"], SECOND),
}
_LENGTHS = ("duration", "duration_in", "span.duration", "transaction.duration", "latency", "elapsed")
_CLOCKS = ("", "_unix_nano", "_ns", "_us", "_ms", "_millis", "_utc")

# Letter case and punctuation do not count. Of several columns that hold a value, the first in its list is used.
_SPELLINGS = {
    "trace": "trace_id context.trace_id span_context.trace_id trace.trace_id operation_id",
    "id": "span_id context.span_id span_context.span_id trace.span_id transaction.id id",
    "parent": "parent_span_id parent_id trace.parent_id parent.span_id parent_span_context.span_id span_parent_id"
    " operation_parent_id parent",
    "name": "span_name transaction.name name operation_name op_name operation",
    "start": " ".join(name + clock for name in ("start_time", "start_timestamp", "start") for clock in _CLOCKS)
    + " started_at timestamp.us timestamp timestamp_ns timestamp_ms time time_generated ts",
    "end": " ".join(name + clock for name in ("end_time", "end_timestamp", "end") for clock in _CLOCKS)
    + " ended_at finished_at finish_time",
    "duration": " ".join(name + unit for name in _LENGTHS for unit in _UNITS) + " duration span.duration",
    "status": "status_code otel.status_code status.status_code span.status_code status_code_string span.status status"
    " event.outcome",
    "error": "error has_error is_error error_info exception",
    "success": "success",
    "kind": "meta.annotation_type kind",
    "attributes": "attributes span_attributes attributes_json attrs tags custom_dimensions labels numeric_labels"
    " attributes_string attributes_number attributes_bool string_tag_map number_tag_map bool_tag_map",
    "resource": "resource_attributes otel_resource_attributes resources_string resource_tags_map",
    "events": "events span_events otel_events",
    "event_names": "events.name",
    "event_times": "events.timestamp",
    "event_attributes": "events.attributes",
    "links": "links span_links otel_links",
    "link_traces": "links.trace_id",
    "link_ids": "links.span_id",
}
# A column that is called only `duration` has the unit of the store that one of these columns shows.
_UNIT_BESIDE = {
    **dict.fromkeys(["SpanName", "SpanAttributes", "@timestamp"], 1),
    "operationName": 1000,
    "operation_Id": MILLISECOND,
    "start_timestamp": SECOND,
}
_ATTRIBUTE = re.compile(
    r"(?i)(?:(resource)[._ ]?|span[._ ]?)?(?:attributes?|attrs?|tags?|(?:numeric_)?labels)[._:/ ](.+)"
)

GROUPS = frozenset(
    [
        "context",
        "span_context",
        "spanContext",
        "parent",
        "parentSpanContext",
        "status",
        "trace",
        "span",
        "transaction",
        "event",
        "resource",
        "timestamp",
        "span.duration",
        "transaction.duration",
    ]
)
"""Columns that may hold an object whose members are the real columns."""


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


_FIELDS = {
    plain_name(name): (field, rank) for field, names in _SPELLINGS.items() for rank, name in enumerate(names.split())
}
_UNIT_OF = {plain_name(name + word): unit for name in _LENGTHS for word, unit in _UNITS.items()}


class Layout(NamedTuple):
    columns: Mapping[str, list[str]]
    """The columns that may hold each field."""
    fields: Sequence[tuple[str, str]]
    """Each of those columns with its field, the preferred ones last."""
    attributes: Mapping[str, str]
    """Each other column, with the attribute that it holds."""
    resource: Mapping[str, str]
    units: Mapping[str, int | None]
    """The nanoseconds in one unit of each duration's column, if that is known."""

    @property
    def is_of_spans(self) -> bool:
        """Log lines have a trace, a span, a logger's name and a time too, but no length and no parent."""
        found = self.columns.keys()
        if {"trace", "span"} <= self.attributes.keys():  # A table's header does not show what its objects hold.
            return {"parent", "start"} <= found
        if not {"name", "start"} <= found or found.isdisjoint(("end", "duration", "parent")):
            return False
        if not {"trace", "id"} <= found:
            return "context" in self.attributes and "parent" in found
        return "parent" in found or "span" in plain_name(self.columns["id"][0]) or "." in self.columns["id"][0]


@lru_cache(maxsize=1024)
def layout_of(names: tuple[str, ...]) -> Layout:
    columns: dict[str, list[str]] = {}
    attributes, resource = dict[str, str](), dict[str, str]()
    for name in sorted(names, key=lambda name: _FIELDS.get(plain_name(name), ("", 0))):
        if known := _FIELDS.get(plain_name(name)):
            columns.setdefault(known[0], []).append(name)
        elif prefixed := _ATTRIBUTE.fullmatch(name):
            # OpenSearch writes @ for each dot.
            (resource if prefixed[1] else attributes)[name] = prefixed[2].replace("@", ".")
        elif name.startswith("resource.") or plain_name(name) == "servicename":
            resource[name] = name.partition("resource.")[2] or "service.name"
        else:
            attributes[name] = name
    usual = next((unit for name, unit in _UNIT_BESIDE.items() if name in names), None)
    units = {name: _UNIT_OF.get(plain_name(name), usual) for name in columns.get("duration", ())}
    fields = [(name, field) for field, held_in in columns.items() for name in reversed(held_in)]
    return Layout(columns, fields, attributes, resource, units)
