import base64
import gzip
import http.client
import itertools
import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import zlib
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import grpc
import pytest
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

import tracekit
from tracekit.api.rules import machines_of
from tracekit.errors import TracekitError
from tracekit.render.style import Style
from tracekit.servers.access import AccessPolicy, RequestError
from tracekit.servers.otlp import service
from tracekit.servers.otlp.intake import MAX_BODY_BYTES
from tracekit.servers.otlp.linter import Linter
from tracekit.servers.otlp.messages import from_json, from_protobuf
from tracekit.servers.otlp.store import RequestStore

JSON, PROTOBUF = "application/json", "application/x-protobuf"
QUIET, SETTLED = 300, 10


@pytest.fixture(autouse=True)
def _rules(folder):
    folder("tracekit.yaml", "{a: [b], b: [c]}")


def pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def span(trace, name, at, **attributes):
    """A tool call, the root if it is called `agent`, or a health check."""
    roles = {"agent": {"tracekit.role": "agent"}, "health": {}}
    return {
        "traceId": f"{trace:032X}",
        "spanId": f"{1 if name in roles else at + 2:016x}",
        "parentSpanId": "" if name in roles else f"{1:016x}",
        "name": name,
        "startTimeUnixNano": (1000 + at) * 10**9,
        "endTimeUnixNano": (1000 + at) * 10**9 + 10**8,
        "attributes": pairs(roles.get(name, {"tracekit.role": "tool"}) | attributes),
    }


def spans(trace, trail, start=0, **attributes):
    calls = [span(trace, name, at) for at, name in enumerate(trail, start)]
    return [*calls, span(trace, "agent", start, **attributes)]


def log(run, state, at):
    return {"timeUnixNano": (1000 + at) * 10**9, "attributes": pairs({"run_id": run, "state": state})}


def body(records, form=JSON):
    is_spans = "spanId" in records[0]
    if form == PROTOBUF and is_spans:
        ids = ("traceId", "spanId", "parentSpanId")
        records = [each | {key: base64.b64encode(bytes.fromhex(each[key])).decode() for key in ids} for each in records]
    request = {"resourceSpans": [{"scopeSpans": [{"spans": records}]}]}
    request = request if is_spans else {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    if form == JSON:
        return json.dumps(request, indent=1).encode()
    return ParseDict(request, TracesData() if is_spans else LogsData()).SerializeToString()


class Live:
    """A store and its linter, on a clock that the test moves."""

    def __init__(self, form, rules=None, **trace):
        self.form, self.now, self.found = form, 0, []
        self.store = RequestStore("out", list)
        self.linter = Linter(self.store, machines_of(rules, trace), QUIET, self.found.extend, list)

    def send(self, records, wait=SETTLED):
        if records:
            read = from_json if self.form == JSON else from_protobuf
            self.store.append(read(body(records, self.form), "traces" if "spanId" in records[0] else "logs").data)
        for self.now in (self.now, self.now + wait):  # noqa: B020
            self.linter.advance(self.now, self.store.durable)
        return [finding.check for finding in self.found]


@pytest.fixture(params=[JSON, PROTOBUF])
def live(request):
    made = []
    yield lambda **trace: made.append(Live(request.param, **trace)) or made[-1]
    for each in made:
        each.linter.close()
        each.store.close()


def test_spans_out_of_order_and_in_several_batches_raise_no_alarm(live):
    receiver, (a, b, c, root), slow = live(), spans(1, "abc"), spans(2, "abc")
    assert receiver.send([root, c, slow[0]], wait=3) == []
    assert receiver.send([b, a], wait=QUIET - 10) == []
    assert receiver.send(slow[1:], wait=QUIET) == []
    assert receiver.linter.counts()[:2] == (2, 0)


def test_a_finding_is_told_once_and_where_lint_places_it(live):
    receiver = live()
    receiver.send(spans(1, "abc"))
    assert receiver.send([*spans(2, "ac"), span(3, "a", 0)]) == ["illegal-transition"]
    assert receiver.send(spans(2, "ac"), wait=QUIET) == ["illegal-transition", "unfinished-run"]
    stored = tracekit.load("out", rules="tracekit.yaml").findings.select("run", "check", "file", "line").rows()
    assert [(each.run, each.check, each.place.file, each.place.line) for each in receiver.found] == stored


def test_each_named_rule_is_told_by_its_name_and_with_no_other_content(live):
    rule = {"for": "a", "must": "args is null", "message": "No"}
    receiver = live(rules={"rules": {"one": rule, "two": rule}})
    receiver.send([span(1, "a", 0, **{"gen_ai.tool.call.arguments": '{"k": "secret"}'}), span(1, "agent", 0)])
    texts = [each.text(Style()) for each in receiver.found]
    assert [text.splitlines()[0] for text in texts] == ["error[one]: No", "error[two]: No"]
    assert "secret" not in str(texts)


def test_a_resumption_continues_its_run_however_late(live):
    receiver, visit = live(), {"tracekit.visit": "call-1"}
    paused = [*spans(1, "a"), span(1, "b", 1, **visit, **{"tracekit.interrupted": "true"})]
    assert receiver.send(paused, wait=10 * QUIET) == []
    assert receiver.send([span(2, "b", 5, **visit), *spans(2, "c", 6)], wait=QUIET) == []
    assert receiver.linter.counts() == (1, 0, 0, 0)


def test_a_resumption_may_arrive_before_its_interrupt(live):
    receiver, visit = live(), {"gen_ai.tool.call.id": "call-1"}
    assert receiver.send([span(2, "b", 5, **visit), *spans(2, "c", 6)], wait=2) == []
    assert receiver.send([*spans(1, "a"), span(1, "b", 1, **visit, **{"tracekit.interrupted": "true"})]) == []
    assert receiver.linter.counts() == (1, 0, 0, 0)


@pytest.mark.parametrize("trace", [{}, {"run": "trace"}])
def test_a_recovery_in_a_later_trace_joins_the_one_that_crashed(live, trace):
    def engine(trace, name, at, kind="step"):
        return span(trace, name, at) | {"attributes": pairs({"operationType": kind, "operationUUID": "order-1"})}

    receiver = live(**trace)
    assert receiver.send([engine(1, "a", 0), engine(1, "b", 1)]) == []
    recovery = [engine(2, name, at) for at, name in enumerate("abc", 6)]
    assert receiver.send([*recovery, engine(2, "agent", 5, "workflow")], wait=QUIET) == []
    assert receiver.linter.counts() == (1, 0, 0, 0)


def test_a_thread_is_tied_though_its_id_and_its_supersteps_come_in_different_requests(live):
    def node(trace, name, at):
        metadata = json.dumps({"langgraph_node": name, "langgraph_step": at})
        return span(trace, name, at) | {"attributes": pairs({"metadata": metadata})}

    receiver = live(level="nodes")
    for trace, names, start in [(1, "ab", 1), (2, "c", 3)]:
        receiver.send([node(trace, name, at) for at, name in enumerate(names, start)], wait=1)
        assert receiver.send([span(trace, "agent", start, **{"session.id": "t"})]) == []
    assert (receiver.send([], wait=QUIET), receiver.linter.counts()) == ([], (1, 0, 0, 0))


@pytest.mark.parametrize(("run", "key"), [("conversation", "session.id"), ("job", "job")])
def test_a_run_of_several_traces_is_unfinished_only_once_it_is_quiet(live, run, key):
    receiver = live(run=run)
    assert receiver.send(spans(1, "a", **{key: "good"}) + spans(2, "ab", **{key: "stuck"})) == []
    assert receiver.send(spans(3, "bc", 5, **{key: "good"})) == []
    assert receiver.send([], wait=QUIET) == ["unfinished-run"]
    assert (receiver.found[0].run, receiver.linter.counts()[:2]) == ("stuck", (2, 1))


def test_transitions_may_come_as_logs(live):
    receiver = live()
    assert receiver.send([log("x", "a", 0), log("y", "a", 0), log("z", "b", 1)], wait=4) == []
    assert receiver.send([log("z", "a", 0), log("z", "c", 2)], wait=4) == []
    assert receiver.send([log("x", "c", 2)]) == ["illegal-transition"]
    assert receiver.send([], wait=QUIET) == ["illegal-transition", "unfinished-run"]
    assert [finding.run for finding in receiver.found] == ["x", "y"]


def test_traces_with_nothing_to_check_are_counted(live):
    receiver = live()
    for records in ([span(1, "health", 0)], spans(2, "xy"), [span(3, "health", 0), *spans(4, "abc")]):
        assert receiver.send(records) == []
    assert receiver.linter.counts() == (1, 0, 0, 3)


def test_a_layer_that_sees_no_state_does_not_silence_the_others(live):
    assert live(rules=("loan", "tracekit.yaml")).send(spans(1, "ac")) == ["illegal-transition"]


@pytest.mark.parametrize("tail", [b"\0\0", b"\0\0\1\0\n\5", bytes(64)])
def test_a_torn_tail_is_set_aside_at_the_next_start(cli, tail):
    with closing(RequestStore("out", list)) as store:
        store.append(from_json(body(spans(1, "abc")), "traces").data)
    older = store.path.rename("out/received-20200101T000000Z-1.otlp")
    older.write_bytes(older.read_bytes() + tail)
    assert cli("lint", "out").exit_code == 1
    notes = []
    with closing(RequestStore("out", notes.extend)):
        assert "unfinished message" in notes[0]
        assert "another receiver" in cli("serve", "--out", "out", "--port", 0).stderr
    assert cli("lint", "out").exit_code == 0


@contextmanager
def serving(*options, **env):
    command = [sys.executable, "-m", "tracekit", "serve", "--out", "out", "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=os.environ | env, **pipes) as process:
        try:
            started = next(line for line in process.stderr if "listening" in line)
            process.port = int(re.search(r":(\d+);", started)[1])
            yield process
        finally:
            process.kill()


def ask(server, data=None, form=JSON, path="/v1/traces", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=50)) as connection:
        headers = {"Content-Type": form} | {key.replace("_", "-"): value for key, value in headers.items()}
        connection.request("GET" if data is None else "POST", path, data, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


def test_it_refuses_bad_requests_goes_on_and_lints_what_is_left():
    good, zipped = body(spans(1, "abc")), {"Content_Encoding": "gzip"}
    with serving() as server:
        assert ask(server, path="/")[1].startswith(b"No report yet")
        refusals = [
            (400, ask(server, good[:-5])),
            (400, ask(server, b"[1]")),
            (400, ask(server, good.replace(b"resourceSpans", b"resource_spans"))),
            (400, ask(server, good.replace(b"startTime", b"beginTime"))),
            (400, ask(server, body(spans(0, "a")))),
            (400, ask(server, gzip.compress(good)[:-9], **zipped)),
            (413, ask(server, gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), **zipped)),
            (413, ask(server, b"", Content_Length=str(MAX_BODY_BYTES + 1))),
            (415, ask(server, good, "text/plain")),
            (415, ask(server, good, Content_Encoding="br")),
            (403, ask(server, good, Host="other.example")),
            (403, ask(server, good, Origin="http://other.example")),
            (403, ask(server, path="/", Host="other.example")),
            (403, ask(server, path="/", Origin="null")),
            (404, ask(server, good, path="/v2/traces")),
            (405, ask(server)),
        ]
        assert [status for _, (status, _) in refusals] == [expected for expected, _ in refusals]
        assert all(json.loads(text)["message"] for _, (_, text) in refusals)
        status, text = ask(server, b"\xff\xff", PROTOBUF)
        assert (status, "not OTLP traces" in Status.FromString(text).message) == (400, True)

        assert ask(server, b"{}") == ask(server, zlib.compress(good), Content_Encoding="deflate") == (200, b"{}")
        assert ask(server, b"", PROTOBUF, "/v1/metrics") == (200, b"")
        assert ask(server, gzip.compress(body(spans(2, "ac"), PROTOBUF)), PROTOBUF, **zipped) == (200, b"")
        assert ask(server, body([log("x", "a", 0)], PROTOBUF), PROTOBUF, "/v1/logs") == (200, b"")
        assert b"illegal-transition" in ask(server, path="/")[1]
        server.send_signal(signal.SIGINT)
        out, err = server.communicate(timeout=50)
    assert (server.returncode, out.splitlines()[-1]) == (1, "Checked 3 runs: 2 with errors (66.7%)")
    assert "received 7 spans and 1 log record" in err
    assert "refused 2 requests: the body is larger than 64 MB" in err
    assert "Traceback" not in err


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_it_answers_503_while_it_cannot_write_and_prints_findings_as_they_come(cli):
    token = {"Authorization": "Bearer s3cret"}
    with serving("--quiet-after", "100ms", TRACEKIT_TOKEN="s3cret") as server:
        assert ask(server, body(spans(1, "abc")))[0] == 401
        before = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (100, before[1]))
        assert ask(server, body(spans(1, "abc")), **token)[0] == 503
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, before)
        assert ask(server, body(spans(2, "ac")), **token)[0] == 200
        assert server.stdout.readline().startswith("error[illegal-transition]")
    summary = json.loads(cli("lint", "out", "--format", "json").stdout)["summary"]
    assert (summary["runs"], summary["errors"]) == (1, 1)


def call(port, data, method="trace.v1.TraceService", compression=None, **metadata):
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)], compression) as channel:
        try:
            export = channel.unary_unary(f"/opentelemetry.proto.collector.{method}/Export")
            export(data, timeout=50, metadata=list(metadata.items()))
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_grpc_has_the_rules_of_http_on_both_ports_and_a_refusal_is_no_pass():
    good, zipped, token = body(spans(1, "abc"), PROTOBUF), grpc.Compression.Gzip, {"authorization": "Bearer s3cret"}
    logs, large = body([log("x", state, at) for at, state in enumerate("abc")], PROTOBUF), bytes(MAX_BODY_BYTES + 1)
    with serving("--grpc-port", "0", TRACEKIT_TOKEN="s3cret") as server:
        port = int(re.search(r":(\d+);", server.stderr.readline())[1])
        before = resource.prlimit(server.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (100, before[1]))
        assert call(port, good, **token) == "UNAVAILABLE"
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, before)
        answers = [
            ("UNAUTHENTICATED", call(port, good)),
            ("PERMISSION_DENIED", call(port, good, origin="null", **token)),
            ("INVALID_ARGUMENT", call(port, good[:-5], **token)),
            ("UNIMPLEMENTED", call(port, good, "trace.v2.TraceService", **token)),
            ("RESOURCE_EXHAUSTED", call(port, large, **token)),
            ("RESOURCE_EXHAUSTED", call(port, large, compression=zipped, **token)),
            ("OK", call(port, b"", "metrics.v1.MetricsService", **token)),
            ("OK", call(port, logs, "logs.v1.LogsService", **token)),
            ("OK", call(port, body(spans(2, "abc", padding="x" * 5_000_000), PROTOBUF), **token)),
            ("OK", call(server.port, good, compression=zipped, **token)),
        ]
        assert [code for _, code in answers] == [expected for expected, _ in answers]
        assert len(tracekit.load("out", rules="tracekit.yaml").runs) == 3
        server.terminate()
        out, err = server.communicate(timeout=50)
    assert (server.returncode, out.partition(":")[0]) == (2, "Checked 3 runs")
    assert sum(map(int, re.findall(r"the receiver refused (\d+)", err))) == 7
    assert "Traceback" not in err


def test_a_taken_grpc_port_is_an_error_only_if_it_was_asked_for(monkeypatch):
    usual, notes = AccessPolicy(port=4318), []
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(service, "_USUAL_GRPC_PORT", port := other.getsockname()[1])
        assert service._grpc_listeners(usual, None, notes.extend) == []
        assert f"port {port} is taken" in notes[0]
        with pytest.raises(TracekitError, match="--grpc-port"):
            service._grpc_listeners(usual, port, list)
    assert service._grpc_listeners(AccessPolicy(), None, list) == []
    with service._grpc_listeners(usual, None, list)[0] as listener:
        assert listener.getsockname() == ("127.0.0.1", port)


def test_another_address_needs_a_token(cli, monkeypatch):
    monkeypatch.delenv("TRACEKIT_TOKEN", raising=False)
    done = cli("serve", "--out", "out", "--host", "0.0.0.0", "--port", 0)
    assert (done.exit_code, "set TRACEKIT_TOKEN" in done.stderr) == (2, True)
    access = AccessPolicy("0.0.0.0", token="s3cret")
    access.check({"Host": "traces.example", "Authorization": "Basic " + base64.b64encode(b"any:s3cret").decode()})
    for wrong in ("", "Bearer s3", "Basic é", "s3cret"):
        with pytest.raises(RequestError, match="token"):
            access.check({"Host": "traces.example", "Authorization": wrong})


def test_kill_9_under_load_loses_no_acknowledged_span():
    acknowledged, numbers, enough = [], itertools.count(1), threading.Event()

    def send(server, form):
        with suppress(OSError, http.client.HTTPException):
            while True:
                traces = [next(numbers) for _ in range(5)]
                records = [each for trace in traces for each in spans(trace, "abc", padding="x" * 20_000)]
                if ask(server, body(records, form), form)[0] == 200:
                    acknowledged.extend(traces)
                if len(acknowledged) >= 500:
                    enough.set()

    with serving() as server:
        senders = [threading.Thread(target=send, args=(server, form)) for form in (JSON, PROTOBUF) * 3]
        for sender in senders:
            sender.start()
        assert enough.wait(50)
    for sender in senders:
        sender.join()
    with serving() as server:
        server.terminate()
        out, _ = server.communicate(timeout=50)
    runs = tracekit.load("out", rules="tracekit.yaml")
    stored = set(runs.steps["run"])
    assert runs.findings.is_empty()
    assert stored >= {f"{trace:032x}" for trace in acknowledged}
    assert (server.returncode, out.partition(":")[0]) == (0, f"Checked {len(stored):,} runs")
    assert len(list(Path("out").glob("*.otlp"))) == 1
