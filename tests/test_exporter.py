"""The file exporter. What needs the global provider, a fork or a limit runs in a process of its own."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from opentelemetry import trace
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tracekit
from tests.support.cases import ABC

AGENT = """
import os, sys, threading, tracekit
from opentelemetry import trace
TRACER = trace.get_tracer("made at import")
def run(trail, **more):
    with TRACER.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
        for name in trail.split():
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
            TRACER.start_span(name, attributes=attributes | more).end()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


def run_agent(folder, source, *launcher, **variables):
    (folder / "agent.py").write_text(AGENT + source)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "TRACEKIT_"))}
    command = [*launcher, sys.executable, "agent.py"]
    done = subprocess.run(command, cwd=folder, env=env | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def recorder(**options):
    provider, memory = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    return provider, memory


def finished(*names, **attributes):
    provider, memory = recorder()
    for name in names:
        provider.get_tracer("test").start_span(name, attributes=attributes).end()
    return memory.get_finished_spans()


def requests_in(folder):
    """Every line, which must be whole, UTF-8 and strict JSON."""
    texts = [path.read_bytes().decode() for path in folder.iterdir()]
    assert all(text.endswith("\n") for text in texts)
    return [json.loads(line, parse_constant=pytest.fail) for text in texts for line in text.split("\n")[:-1]]


def spans_in(folder):
    groups = (group for request in requests_in(folder) for group in request["resourceSpans"])
    return [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]


def test_a_line_is_protobufs_json_with_hex_ids_and_numbered_enums(tmp_path):
    provider, memory = recorder(resource=Resource({"service.name": "loans"}), span_limits=SpanLimits(max_events=1))
    caller = trace.SpanContext(0xAB, 0xCD, True, trace.TraceFlags(1), trace.TraceState([("vendor", "x")]))
    context, links = trace.set_span_in_context(trace.NonRecordingSpan(caller)), [trace.Link(caller, {"why": "cause"})]
    attributes = {"text": "é", "zero": 0, "no": False, "half": 0.5, "list": [1, 2]}
    tracer = provider.get_tracer("library", "1.2")
    span = tracer.start_span("call", context, trace.SpanKind.CLIENT, attributes, links, start_time=2**60 + 1)
    span.add_event("dropped")
    span.add_event("kept", {"attempt": 2}, timestamp=2**60 + 2)
    span.set_status(trace.StatusCode.ERROR, "refused")
    span.end(2**60 + 3)
    provider.get_tracer("another").start_span("root").end()
    assert tracekit.FileExporter(tmp_path).export(memory.get_finished_spans()) is SpanExportResult.SUCCESS

    [request], (call, root) = requests_in(tmp_path), spans_in(tmp_path)
    assert [each["scope"]["name"] for each in request["resourceSpans"][0]["scopeSpans"]] == ["library", "another"]
    assert (call["traceId"], call["parentSpanId"]) == ("ab".zfill(32), "cd".zfill(16))
    assert (call["kind"], call["flags"], call["status"]) == (3, 0x301, {"code": 2, "message": "refused"})
    assert (call["endTimeUnixNano"], call["droppedEventsCount"]) == (str(2**60 + 3), 1)
    assert call["links"][0]["traceState"] == "vendor=x"
    assert "parentSpanId" not in root
    ids = r'(?<=Id": ")([0-9a-f]{16}){1,2}(?=")'
    plain = json.loads(re.sub(ids, lambda found: b64encode(bytes.fromhex(found[0])).decode(), json.dumps(request)))
    assert MessageToDict(ParseDict(plain, TracesData()), use_integers_for_enums=True) == plain


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (math.nan, {"doubleValue": "NaN"}),
        (-math.inf, {"doubleValue": "-Infinity"}),
        (b"\xff\x00", {"bytesValue": "/wA="}),
        ("cut \ud83d", {"stringValue": "cut \ufffd"}),
        ("two\nlines", {"stringValue": "two\nlines"}),
        (-(2**63), {"intValue": str(-(2**63))}),
        (2**63, {"stringValue": str(2**63)}),
        (["a", None], {"arrayValue": {"values": [{"stringValue": "a"}, {}]}}),
        ({"deep": True}, {"kvlistValue": {"values": [{"key": "deep", "value": {"boolValue": True}}]}}),
    ],
    ids=ascii,
)
def test_an_odd_value_costs_no_span(tmp_path, value, written):
    spans = finished("a", odd=value)
    if not spans[0].attributes:
        pytest.skip("this SDK keeps no such value")
    assert tracekit.FileExporter(tmp_path).export(spans) is SpanExportResult.SUCCESS
    assert spans_in(tmp_path)[0]["attributes"] == [{"key": "odd", "value": written}]


@pytest.mark.parametrize("amount", [7, 70, 7.5, "70", True, [1, 2], math.nan, math.inf, b"7", 2**70], ids=ascii)
def test_the_files_give_the_findings_of_the_spans_in_memory(tmp_path, amount):
    provider, memory = recorder()
    tracekit.FileExporter(tmp_path).install(provider)
    tracer = provider.get_tracer("test")
    for trail in ("a b c", "a c", "a b! c", "a b! b c", "a b"):
        with tracer.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
            for word in trail.split():
                marks = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": word[0], "amount": amount}
                with tracer.start_as_current_span(word[0], attributes=marks) as span:
                    if word.endswith("!"):
                        span.record_exception(KeyError("lost"))
                        span.set_status(trace.StatusCode.ERROR)
    rules = {"transitions": ABC, "states": {"c": {"when": "amount < 10"}}}
    written, held = (tracekit.load(source, rules=rules) for source in (tmp_path, memory.get_finished_spans()))
    assert {"illegal-transition", "ignored-failure", "unfinished-run"} <= set(held.findings["check"])
    assert written.findings.drop("file", "line").rows() == held.findings.drop("file", "line").rows()
    assert written.steps.drop("file", "line", "data").rows() == held.steps.drop("file", "line", "data").rows()


def test_a_span_that_cannot_be_encoded_costs_only_itself(tmp_path, caplog):
    first, last = finished("first", "last")
    exporter, batch = tracekit.FileExporter(tmp_path), [first, ReadableSpan("no ids"), last]
    assert [exporter.export(batch) for _ in range(2)] == [SpanExportResult.FAILURE] * 2
    assert [span["name"] for span in spans_in(tmp_path)] == ["first", "last"] * 2
    assert ["cannot encode a span" in message for message in caplog.messages] == [True]


def test_a_folder_that_cannot_be_written_is_logged_once_and_tried_again(tmp_path, caplog):
    (tmp_path / "taken").touch()
    folder = tmp_path / "taken" / "traces"
    exporter = tracekit.FileExporter(folder)
    assert [exporter.export(finished("lost")) for _ in range(3)] == [SpanExportResult.FAILURE] * 3
    assert [f"cannot write to {folder}" in message for message in caplog.messages] == [True]
    (tmp_path / "taken").unlink()
    for name in ("once it is mended", "once it is removed"):
        assert exporter.export(finished(name)) is SpanExportResult.SUCCESS
        assert [span["name"] for span in spans_in(folder)] == [name]
        shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "variables", "warning"),
    [
        ("sys.modules['mlflow'] = sys", "run('a')", {}, "MLflow keeps a tracer provider"),
        ("", "sys.modules['mlflow'] = sys", {}, "got no span; MLflow keeps"),
        ("sys.modules['mlflow'] = sys", "run('a')", {"MLFLOW_USE_DEFAULT_TRACER_PROVIDER": "false"}, ""),
        ("", "", {}, "got no span; if the agent's library"),
        ("", "run('a')", {"OTEL_SDK_DISABLED": "true"}, "OTEL_SDK_DISABLED"),
        ("", "run('a')", {"OTEL_TRACES_SAMPLER": "always_off"}, "sampler is off"),
    ],
)
def test_install_says_when_it_gets_no_spans(tmp_path, before, after, variables, warning):
    logged = run_agent(tmp_path, f"{before}\ntracekit.FileExporter().install()\n{after}", **variables)
    assert (warning in logged, len(logged.splitlines())) == (True, bool(warning))


def test_a_provider_that_takes_no_processor_is_logged(tmp_path, caplog):
    tracekit.FileExporter(tmp_path).install(trace.NoOpTracerProvider())
    assert "NoOpTracerProvider takes no span processor" in caplog.text


@posix
def test_a_full_disk_leaves_whole_lines(tmp_path):
    source = """
import resource
tracekit.FileExporter().install()
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for size in (30_000, 1, 30_000, 1):
    TRACER.start_span("x" * size).end()
"""
    assert run_agent(tmp_path, source).count("cannot write") == 1
    assert [span["name"] for span in spans_in(tmp_path / "traces")] == ["x", "x"]


def test_one_line_is_enough_and_loads_no_polars(tmp_path):
    source = """
tracekit.FileExporter().install()
os.chdir("..")
run("a c")
assert "polars" not in sys.modules
os._exit(0)
"""
    assert run_agent(tmp_path, source) == ""
    assert tracekit.load(tmp_path / "traces", rules=ABC).findings["check"].to_list() == ["illegal-transition"]


def test_the_applications_provider_keeps_its_spans(tmp_path):
    source = """
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
trace.set_tracer_provider(TracerProvider())
trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=sys.stderr)))
tracekit.FileExporter("given").install()
run("a b c")
"""
    assert run_agent(tmp_path, source, TRACEKIT_TRACES_DIR="overruled").count('"span_id"') == 4
    assert len(spans_in(tmp_path / "given")) == 4


@posix
def test_threads_and_forked_children_share_a_folder(tmp_path):
    source = """
tracekit.FileExporter().install()
def work():
    for _ in range(10):
        run("a b c", padding="x" * 20_000)
work()
threads = [threading.Thread(target=work) for _ in range(4)]
for _ in range(3):
    if not os.fork():
        work()
        os._exit(0)
[each.start() for each in threads], [each.join() for each in threads], [os.wait() for _ in range(3)]
"""
    run_agent(tmp_path, source)
    folder = tmp_path / "traces"
    assert (len(list(folder.iterdir())), len(spans_in(folder))) == (4, 320)
    runs = tracekit.load(folder, rules=ABC)
    assert (len(runs), len(runs.findings)) == (80, 0)


def test_opentelemetry_instrument_finds_it_by_name(tmp_path):
    launcher = shutil.which("opentelemetry-instrument", path=Path(sys.executable).parent)
    variables = {"OTEL_TRACES_EXPORTER": "tracekit", "OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
    assert run_agent(tmp_path, 'run("a c")', launcher, TRACEKIT_TRACES_DIR="named", **variables) == ""
    assert tracekit.load(tmp_path / "named", rules=ABC).findings["check"].to_list() == ["illegal-transition"]
