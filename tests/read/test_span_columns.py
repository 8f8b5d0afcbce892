"""Reading spans by column gives what reading them one by one does."""

import json

import polars as pl
import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from polars.testing import assert_frame_equal

import tracekit
from tracekit.read.batches import Batcher
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.documents import Json
from tracekit.read.formats import otlp
from tracekit.read.formats.otlp_protobuf import _spans, read_message
from tracekit.read.items import Fault, Span, SpanTable
from tracekit.read.projection import Projection

WANTED = Projection(frozenset({"tool", "exception.type"}), frozenset({"region"}), frozenset(), "retry")
VALUES = st.sampled_from([
    {}, {"stringValue": ""}, {"stringValue": 'é"'}, {"stringValue": "node.started"}, {"intValue": "0"},
    {"intValue": "-7"}, {"boolValue": False}, {"doubleValue": 1.5}, {"arrayValue": {"values": [{"intValue": "1"}]}},
    {"kvlistValue": {"values": [{"key": "a", "value": {"stringValue": "b"}}]}},
])  # fmt: skip


def pairs(*keys):
    return st.lists(st.fixed_dictionaries({"key": st.sampled_from(keys), "value": VALUES}), max_size=4)


EVENTS = st.fixed_dictionaries({
    "name": st.sampled_from(["exception", "log", "log", "retry", "node.started"]),
    "attributes": pairs("exception.type", "exception.type", "tool", "other", "state", "event"),
})  # fmt: skip
SPANS = st.fixed_dictionaries({
    "traceId": st.just("q83vEjRWeJCrze8SNFZ4kA=="),
    "spanId": st.sampled_from(["AAAAAAAAAAE=", "AAAAAAAAAAI="]),
    "parentSpanId": st.sampled_from(["", "AAAAAAAAAAE="]),
    "name": st.sampled_from(["", "call"]),
    "startTimeUnixNano": st.sampled_from(["1800000000000000001", 1800000000000000003]),
    "endTimeUnixNano": st.sampled_from(["0", "1800000000000000002", "1800000000000000009", str(2**63)]),
    "status": st.sampled_from([{}, {"code": 1}, {"code": 2}]),
    "attributes": pairs("tool", "region", "exception.type", "other"),
    "events": st.lists(EVENTS, max_size=2),
})  # fmt: skip
SCOPES = st.fixed_dictionaries({"spans": st.lists(SPANS, min_size=1, max_size=2)})
GROUPS = st.fixed_dictionaries({
    "resource": st.fixed_dictionaries({"attributes": pairs("region", "tool")}),
    "scopeSpans": st.lists(SCOPES, min_size=1, max_size=2),
})  # fmt: skip


def protobuf(groups):
    return ParseDict({"resourceSpans": groups}, TracesData()).SerializeToString()


def as_json(groups, tail=b""):
    return otlp.FORMAT.read(Json(json.dumps({"resourceSpans": groups}).encode() + tail, 1), WANTED)


def gathered(items):
    batcher, items = Batcher(WANTED, ReadDiagnostics()), list(items)
    batches = [batch for item in items if not isinstance(item, Fault) for batch in batcher.add(item, 0)]
    return dict([*batches, *batcher.flush()]), [item for item in items if isinstance(item, Fault)]


def assert_same(by_column, one_by_one):
    (ours, our_faults), (theirs, their_faults) = gathered(by_column), gathered(one_by_one)
    assert (ours.keys(), our_faults) == (theirs.keys(), their_faults)
    for kind, rows in ours.items():
        assert_frame_equal(rows, theirs[kind], check_column_order=False)


@settings(deadline=None)
@given(st.lists(GROUPS, min_size=1, max_size=2))
def test_both_ways_give_the_same_rows(groups):
    assert_same(read_message(protobuf(groups), WANTED, 1), _spans(TracesData.FromString(protobuf(groups)), 1))
    # A request over several lines is always walked.
    assert_same(as_json(groups), as_json(groups, b"\n"))


@pytest.mark.parametrize(
    ("name", "key", "kind"),
    [("exception", "exception.type", SpanTable), ("retry", "n", Span), ("log", "state", Span), ("log", "event", Span)],
)
def test_only_an_event_that_may_be_a_step_needs_the_walk(name, key, kind):
    event = {"name": name, "attributes": [{"key": key, "value": {"stringValue": "x"}}]}
    span = {"traceId": "", "spanId": "", "startTimeUnixNano": "1", "endTimeUnixNano": "2", "events": [event]}
    groups = [{"scopeSpans": [{"spans": [span]}]}]
    assert [type(item) for item in (*read_message(protobuf(groups), WANTED), *as_json(groups))] == [kind, kind]


def test_an_attribute_that_is_first_met_late_stays_with_its_span():
    spans = (
        Span(trace="a", id="b", name="n", start=row, end=None, attributes={"tool": row} if row > 4000 else {}, line=row)
        for row in range(7000)
    )
    rows = gathered(spans)[0]["spans"]
    assert rows.filter(pl.col("@tool").cast(pl.UInt32) == pl.col("line"))["line"].to_list() == list(range(4001, 7000))


def test_half_a_surrogate_pair_in_memory_is_replaced():
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "a\ud83d",
        "gen_ai.tool.call.arguments": ["\ud83d"],
    }
    provider.get_tracer("test").start_span("call \ud83d", attributes=attributes).end()
    assert tracekit.load(exporter).steps["state"].to_list() == ["a\ufffd"]
    assert tracekit.load([{"state": "b\ud83d"}]).steps["state"].to_list() == ["b\ufffd"]
