"""Span exports of every kind give the same steps."""

import json
import struct

import pytest
import zstandard
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import tracekit
from tests.support.cases import ABC, EPOCH, PUBLIC, calls, events, found, load, needs_public, trail
from tracekit.read.files import read_file
from tracekit.read.io.sources import File
from tracekit.read.items import ExportPage, Fault, Skipped, Span, SpanTable
from tracekit.read.projection import Projection

TRACE = "ab" * 16
# Tool `a` fails, is tried again, and `b` follows: id, name, second, failed.
CALLS = [(f"{n:016x}", name, EPOCH + 2 * n, n == 1) for n, name in enumerate("aab", 1)]


def tool(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def pairs(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def each(make):
    return [make(*call) for call in CALLS]


def halves(number):
    return {"high": number >> 32, "low": (number + 2**31) % 2**32 - 2**31}


# fmt: off
JAEGER = {"traceID": TRACE, "processes": {}, "spans": each(lambda span, name, at, failed: {
    "traceID": TRACE, "spanID": span, "operationName": "call", "startTime": at * 10**6, "duration": 10**6,
    "tags": [{"key": key, "value": value} for key, value in {**tool(name), "error": failed}.items()],
})}
ZIPKIN = each(lambda span, name, at, failed: {
    "traceId": TRACE, "id": span, "name": "call", "timestamp": at * 10**6, "duration": 10**6,
    "tags": tool(name) | ({"error": ""} if failed else {}),
})
OBSERVATIONS = each(lambda span, name, at, failed: {
    "id": span, "traceId": TRACE, "type": "TOOL", "name": name, "level": "ERROR" if failed else "DEFAULT",
    "startTime": f"2027-01-15T08:00:0{at - EPOCH}Z", "endTime": f"2027-01-15T08:00:0{at - EPOCH + 1}Z",
    "input": json.dumps(json.dumps({"city": "Oslo"})),
})
PYTHON = each(lambda span, name, at, failed: {
    "name": "call", "context": {"trace_id": int(TRACE, 16), "span_id": int(span, 16)}, "attributes": tool(name),
    "start_time": at * 10**9, "end_time": (at + 1) * 10**9, "status": {"status_code": "error" if failed else "ok"},
})
FLAT = each(lambda span, name, at, failed: {
    "name": "call", "trace_id": TRACE, "span_id": span, "attributes": tool(name),
    "start_time": float(at), "end_time": at + 1.0, "status": {"code": "ERROR" if failed else "UNSET"},
})
JAVASCRIPT = each(lambda span, name, at, failed: {
    "name": "call", "_spanContext": {"traceId": TRACE, "spanId": span}, "attributes": tool(name),
    "startTime": [at, 0], "endTime": [at + 1, 0], "status": {"code": 2 * failed},
})
CONSOLE = each(lambda span, name, at, failed: {
    "name": "call", "traceId": TRACE, "id": span, "attributes": tool(name),
    "timestamp": at * 10**6, "duration": 10**6, "status": {"code": 2 * failed},
})
SNAKE = each(lambda span, name, at, failed: {
    "name": "call", "trace_id": TRACE.upper(), "span_id": span, "attributes": pairs(tool(name)),
    "start_time_unix_nano": at * 10**9, "end_time_unix_nano": halves((at + 1) * 10**9),
    "status": {"code": "STATUS_CODE_ERROR"} if failed else None,
})
# fmt: on
EXPORTS = {
    "Jaeger": [{"data": [JAEGER]}],
    "Jaeger, bare": [JAEGER],
    "Zipkin": [ZIPKIN],
    "Zipkin, a list of traces": [[ZIPKIN]],
    "Zipkin, by line": ZIPKIN,
    "Langfuse, download": [{"trace": {"id": TRACE}, "observations": OBSERVATIONS}],
    "Langfuse, trace": [{"id": TRACE, "observations": OBSERVATIONS}],
    "Langfuse, page": [{"data": OBSERVATIONS, "meta": {}}],
    "Langfuse, by line": OBSERVATIONS,
    "Python": [{"spans": PYTHON}],
    "flat": [FLAT],
    "JavaScript": [JAVASCRIPT],
    "JavaScript, console": CONSOLE,
    "snake_case": [{"resource_spans": [{"scope_spans": [{"spans": SNAKE}]}]}],
    "Tempo": [{"batches": [{"instrumentationLibrarySpans": [{"spans": SNAKE}]}]}],
    "Tempo, API": [{"trace": {"resourceSpans": [{"scopeSpans": [{"spans": SNAKE}]}]}}],
}
MOVES = [{"timeUnixNano": str((EPOCH + n) * 10**9), "attributes": pairs({"state": s})} for n, s in enumerate("ac")]
METRICS = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "m", "sum": {"isMonotonic": True}}]}]}]}


def logs(records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def items(path):
    read = read_file(File(str(path), True), Projection(frozenset(), frozenset(), frozenset(), ""), {}, None)
    return [item for item in read if not isinstance(item, ExportPage)]


def saved(folder, data):
    path = folder / "trace"
    path.write_bytes(data if isinstance(data, bytes) else json.dumps(data, indent=1).encode())
    return path


def framed(messages):
    return b"".join(struct.pack(">I", len(message)) + message for message in messages)


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_steps(name):
    runs = load(EXPORTS[name], ABC)
    assert runs.steps.select("run", "state", "status").rows() == [
        (TRACE, "a", "error"),
        (TRACE, "a", "ok"),
        (TRACE, "b", "ok"),
    ]
    assert (runs.steps["end"] - runs.steps["start"]).dt.total_seconds().to_list() == [1, 1, 1]


@pytest.mark.parametrize("name", [name for name, values in EXPORTS.items() if len(values) == 1])
def test_each_span_has_its_own_line(name, tmp_path):
    assert len({span.line for span in items(saved(tmp_path, EXPORTS[name][0]))}) == 3


@pytest.mark.parametrize(
    "export",
    [
        {**JAEGER, "spans": [*JAEGER["spans"], 7]},
        [*ZIPKIN, {**ZIPKIN[0], "timestamp": "soon"}],
        {"data": [*OBSERVATIONS, {"id": "x"}]},
        {"spans": [*PYTHON, None]},
        {"resourceSpans": [{"scopeSpans": [{"spans": SNAKE}, {"spans": {}}]}]},
    ],
)
def test_a_misshapen_span_is_one_fault(export, tmp_path):
    assert [type(item) for item in items(saved(tmp_path, export))].count(Fault) == 1
    assert trail(load([export])) == "a a b"


@pytest.mark.parametrize(
    "extra",
    [
        {"batches": 3},
        {"spans": [{"name": "request"}]},
        {"data": [{"start": 1}], "observations": ["start"]},
        {"name": "n", "context": {"span_id": "1"}, "start_time": 1},
        {"name": "n", "trace_id": "t", "span_id": "s", "start_time": EPOCH, "attributes": {}},
        {"traceId": TRACE, "id": "0" * 16, "name": "n"},
    ],
)
def test_an_ordinary_event_is_not_claimed(extra):
    assert trail(load([event | extra for event in events("a b c")])) == "a b c"


def test_a_server_that_shares_its_clients_id_lies_between_it_and_its_own_calls(tmp_path):
    def side(span, service, **more):
        return {**ZIPKIN[0], "id": span, "localEndpoint": {"serviceName": service}, **more}

    trace = [side("2", "api", parentId="1"), side("1", "api", kind="SERVER", shared=True), side("1", "web")]
    inner, server, client = items(saved(tmp_path, trace))
    assert server.id != client.id
    assert (inner.parent, server.parent) == (server.id, client.id)


def test_langfuse_passes_on_input_metadata_and_usage():
    assert found(load(OBSERVATIONS, {"states": {"b": {"when": "args.city = 'Rome'"}}})) == ["guard-failed b"]
    node = {**OBSERVATIONS[1], "type": "SPAN", "metadata": json.dumps({"langgraph_node": "plan"})}
    usage = {"input": 5, "input_cache_read": 10, "output": 2}
    model = {**node, "id": "m", "parentObservationId": node["id"], "type": "GENERATION", "usageDetails": usage}
    assert load([node, model], level="nodes").steps.select("state", "tokens").rows() == [("plan", 17)]


@pytest.mark.parametrize("compress", [bytes, zstandard.compress])
@pytest.mark.parametrize("protobuf", [False, True])
def test_the_collectors_file_is_read_up_to_a_cut(protobuf, compress, tmp_path):
    kinds = {"resourceSpans": TracesData, "resourceLogs": LogsData, "resourceMetrics": MetricsData}
    requests = [METRICS, logs([{"timeUnixNano": "1", "body": {"stringValue": "hi"}}]), *calls("a 0-1, b 2-3, c 4-5")]
    messages = [
        ParseDict(request, kinds[next(iter(request))]()).SerializeToString()
        if protobuf
        else json.dumps(request).encode()
        for request in requests
    ]
    data = framed(map(compress, messages))
    assert [item.noun for item in items(saved(tmp_path, data)) if isinstance(item, Skipped)] == ["metric", "log record"]
    assert trail(tracekit.load(saved(tmp_path, data))) == "a b c"
    runs = tracekit.load(saved(tmp_path, data[:-3]), {"a": ["b"]})
    assert runs.findings.select("check", "line").rows() == [("unreadable-record", 6)]


@pytest.mark.parametrize(
    "rest", [framed([b"\x28\xb5\x2f\xfd??"]), framed([b'{"resourceSpans": [']), b"\xff" * 9, bytes(64), b"\0"]
)
def test_a_damaged_message_is_one_fault(rest, tmp_path):
    data = framed([json.dumps(METRICS).encode()]) + rest
    assert [type(item) for item in items(saved(tmp_path, data))] == [Skipped, Fault]


def test_transitions_as_span_events():
    [request] = calls("x 0-1")[:1]
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][0] |= {"events": MOVES, "attributes": [], "name": "job"}
    assert found(load([request], ABC)) == ["illegal-transition a>c"]


def test_transitions_as_log_records(tmp_path):
    bodies = [{**move, "attributes": [], "body": {"kvlistValue": {"values": move["attributes"]}}} for move in MOVES]
    for records in (MOVES, bodies):
        request = logs([*records, {"body": {"stringValue": "hello"}}])
        assert found(load([request, METRICS], ABC)) == ["illegal-transition a>c"]
        path = saved(tmp_path, ParseDict(request, LogsData()).SerializeToString())
        assert found(tracekit.load(path, ABC)) == ["illegal-transition a>c"]


FOLDERS = ("any-agent", "jaeger", "langfuse", "otlp", "span-dumps", "tempo", "zipkin")
# The count knows neither `ai.usage.inputTokens` nor the tokens of embeddings.
UNCOUNTED_TOKENS = {"span-dumps/vercel-ai-v6.json": {"input": 35, "output": 112}}
# How many tools we find, where that differs from the independent count on purpose.
OTHER_TOOLS = {
    # The count goes by Langfuse's type, and these tools were recorded as plain spans.
    "langfuse/koog-2025-08-26.json": 2,
    "langfuse/langgraph-2025-08-22.json": 1,
}


@needs_public
@pytest.mark.parametrize(
    "name", [f"{folder}/{path.name}" for folder in FOLDERS for path in sorted(PUBLIC.glob(f"{folder}/*"))]
)
def test_public_files_agree_with_the_independent_counts(name):
    expected = json.loads((PUBLIC / "expected.json").read_text())[name]
    read = items(PUBLIC / name)
    assert not [item for item in read if isinstance(item, Fault)]
    assert (
        sum(len(item) if isinstance(item, SpanTable) else isinstance(item, Span) for item in read) == expected["spans"]
    )
    runs = tracekit.load(PUBLIC / name, level="spans")
    assert runs.steps["run"].n_unique() == expected["runs"]
    for side in ("input", "output"):
        tokens = sum(run["tokens_innermost"][side] for run in expected["per_run"])
        assert runs.steps[f"{side}_tokens"].sum() == tokens + UNCOUNTED_TOKENS.get(name, {}).get(side, 0)
    # The count keeps the operation in a name, and a framework's way of giving its answer, which is no step.
    tools = [name.removeprefix("execute_tool ") for run in expected["per_run"] for name in run["tools"]]
    tools = [name for name in tools if name not in ("final_answer", "final_output")]
    ours = trail(tracekit.load(PUBLIC / name, level="tools")).split() if tools or name in OTHER_TOOLS else []
    assert len(ours) == OTHER_TOOLS[name] if name in OTHER_TOOLS else ours == tools
