import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tracekit.servers.otlp.command import environment

NODE = Path(__file__).parents[1] / "node_exporter"
AGENT = """
import os, sys, time, urllib.request
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
tracer = provider.get_tracer("agent")
with tracer.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
    for tool in sys.argv[1]:
        tracer.start_span(tool, attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}).end()
provider.shutdown()
print("the agent's own output", flush=True)
exec(sys.argv[2])
"""
BROKEN = "urllib.request.urlopen(os.environ['OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'], b'x')"


@pytest.fixture(autouse=True)
def _rules(folder):
    folder("tracekit.yaml", "{a: [b], b: [c]}")
    folder("agent.py", AGENT)


def agent(trail, then="pass"):
    return ["--", sys.executable, "agent.py", trail, then]


def test_the_python_exporter_delivers_and_stdout_holds_only_the_verdict(cli, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    command = [sys.executable, "-m", "tracekit", "run", "--format", "json", "--out", "kept", *agent("ac")]
    done = subprocess.run(command, capture_output=True, text=True)
    findings = json.loads(done.stdout)["findings"]
    assert (done.returncode, [each["check"] for each in findings]) == (1, ["illegal-transition"])
    assert "the agent's own output" in done.stderr
    assert json.loads(cli("lint", "kept", "--format", "json").stdout)["findings"] == findings


@pytest.mark.parametrize(
    "variables",
    [
        {"COMPRESSION": "gzip", "INSECURE": "false"},
        pytest.param({"PROTOCOL": "grpc", "TRACES_ENDPOINT": "unused"}, marks=pytest.mark.slow),
    ],
)
def test_the_grpc_exporter_delivers(cli, folder, monkeypatch, variables):
    folder("agent.py", AGENT.replace("proto.http", "proto.grpc"))
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    done = cli("run", *agent("ac"))
    assert (done.exit_code, "Illegal move: a -> c" in done.stdout) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_burst_loses_no_span(cli, folder, protocol):
    folder("agent.py", AGENT.replace("proto.http", f"proto.{protocol}"))
    assert "received 20,001 spans" in cli("run", *agent("ab" * 10_000)).stderr


def test_sdks_with_variables_of_their_own_get_the_receiver_too():
    names = ["PHOENIX_COLLECTOR_ENDPOINT", "GEMINI_TELEMETRY_OTLP_ENDPOINT", "PHOENIX_GRPC_PORT"]
    own = environment("URL:5", dict.fromkeys(names, "other") | {"OTEL_BSP_MAX_QUEUE_SIZE": "2000000"})
    assert [own[name] for name in (*names, "OTEL_BSP_MAX_QUEUE_SIZE")] == ["URL:5", "URL:5", "5", "2000000"]


def test_only_this_command_is_judged_and_a_baseline_applies(cli):
    assert cli("run", "--out", "kept", *agent("ac")).exit_code == 1
    cli("lint", "kept", "--write-baseline", "known.json")
    assert cli("run", "--baseline", "known.json", *agent("ac")).exit_code == 0
    Path(next(Path("kept").glob("*.otlp"))).rename("kept/received-20200101T000000Z-1.otlp")
    assert cli("run", "--out", "kept", *agent("abc")).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (agent("abc", "sys.exit(3)"), "failed with exit status 3"),
        (agent("abc", f"try: {BROKEN}\nexcept OSError: pass"), "the receiver refused 1 request"),
        (agent("xy"), "no state of tracekit.yaml appears"),
        (["--", sys.executable, "-c", "pass"], "sent no span"),
        (["--", "./absent"], "cannot run `./absent`"),
    ],
)
def test_what_is_never_a_pass(cli, arguments, cause):
    done = cli("run", *arguments)
    assert done.exit_code == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("then", "cause"), [("sys.exit(3)", "exit status 3"), (f"try: {BROKEN}\nexcept OSError: pass", "refused 1 request")]
)
def test_no_format_passes_a_recording_that_may_be_incomplete(cli, then, cause):
    verdicts = {
        "text": "; failed",
        "json": '"passed": false',
        "junit": 'failures="1"',
        "sarif": '"exitCode": 2',
        "github": "::error ",
        "markdown": "tracekit: failed",
    }
    assert cli("run", *(f"--format={form}={form}.out" for form in verdicts), *agent("abc", then)).exit_code == 2
    for form, verdict in verdicts.items():
        written = Path(f"{form}.out").read_text()
        assert verdict in written, form
        assert cause in written, form


def test_a_signal_is_passed_on_and_what_arrived_is_linted():
    waits = "import signal; signal.signal(15, lambda *_: sys.exit(0)); print('ready', flush=True)\n"
    waits += "for _ in range(600): time.sleep(0.1)"  # A signal just before one long sleep would wait for its end.
    command = [sys.executable, "-m", "tracekit", "run", *agent("abc", waits)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "ready\n" in iter(process.stderr.readline, "")
        process.send_signal(signal.SIGTERM)
        out, err = process.communicate(timeout=50)
    assert (process.returncode, "Checked 1 run" in out, "stopped by signal 15" in err) == (2, True, True)


def test_inherited_settings_cannot_send_spans_elsewhere_or_drop_them():
    inherited = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "elsewhere",
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "other",
        "OTEL_TRACES_SAMPLER": "always_off",
        "NO_PROXY": "inside",
    }
    own = environment("URL", inherited)
    assert [own[name] for name in inherited] == ["URL/v1/traces", "http/protobuf", "always_on", "inside,127.0.0.1"]


@pytest.mark.parametrize("arguments", [["run", "--", "true"], ["serve", "--out", "kept"]])
def test_without_the_extra_it_says_how_to_install_it(cli, monkeypatch, arguments):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    done = cli(*arguments)
    assert (done.exit_code, "pip install '.[serve]'" in done.stderr) == (2, True)


@pytest.mark.external
@pytest.mark.skipif(
    not (shutil.which("node") and (NODE / "node_modules").is_dir()), reason="no Node exporter; run `make browser-tools`"
)
@pytest.mark.parametrize(("encoding", "trail", "status"), [("http", "abc", 0), ("http", "ac", 1), ("proto", "ac", 1)])
def test_the_node_exporter_delivers(cli, encoding, trail, status):
    done = cli("run", "--format", "json", "--", "node", NODE / "agent.js", encoding, *trail)
    assert (done.exit_code, json.loads(done.stdout)["summary"]["steps"]) == (status, len(trail))
