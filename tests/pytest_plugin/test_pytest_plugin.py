"""The plugin under real pytest, each time in a process of its own, since a global provider can be set only once."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

AGENT = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

TRACER = trace.get_tracer("made at import")

def tool(name, tracer=TRACER, **options):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    tracer.start_span(name, attributes=attributes, **options).end()

def run(trail, tracer=TRACER):
    with tracer.start_as_current_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
        for name in trail.split():
            tool(name, tracer)

def telemetry(**options):
    provider, exporter = TracerProvider(**options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter
"""
HEAD = """
import asyncio, threading, unittest, pytest
from agent import *
mark = pytest.mark.tracekit
abc = mark(rules="abc.yaml")
"""
CASES = """
@abc
def test_good(): run("a b c")
@abc
def test_skips_a_step(): run("a c")
@abc
def test_no_run(): pass
@abc
def test_no_state(): run("x y")
@abc
def test_own_failure():
    run("a c")
    assert 1 == 2, "its own"
@abc
def test_own_failure_with_no_run(): raise KeyError("its own")
@abc
def test_skipped(): pytest.skip("not today")
@pytest.mark.skip
@mark("missing.yaml")
def test_skipped_before_its_rules_are_read(): pass
@pytest.mark.xfail(strict=True)
@abc
def test_expected_to_fail(): run("a c")
@abc
@pytest.mark.asyncio
async def test_async():
    await asyncio.sleep(0)
    run("a c")
@abc
def test_threads(traces):
    threads = [threading.Thread(target=run, args=["a b c"]) for _ in range(8)]
    [each.start() for each in threads], [each.join() for each in threads]
    assert len(traces) == 8
@abc
def test_fixture_follows(traces):
    assert list(traces) == []
    run("a b c")
    assert traces.steps["state"].to_list() == ["a", "b", "c"]
    run("a b c")
    assert [traces[each.id].outcome for each in traces] == ["succeeded"] * 2
@pytest.fixture
def ran(): run("a c")
@pytest.fixture(scope="module")
def warmed_up(): run("c a")
def test_fixture_alone(ran, warmed_up, traces):
    assert traces.load("abc.yaml").findings["check"].to_list() == ["illegal-transition"]
@abc
def test_own_provider_and_sampler():
    from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
    provider, exporter = telemetry(sampler=ALWAYS_OFF)
    run("a b c", provider.get_tracer("own"))
    assert exporter.get_finished_spans() == ()
@abc
class TestMarked:
    def test_by_class(self): run("a c")
    @mark(ignore="log_*", rename={"B": "b"})
    def test_options_add_up(self): run("a log_it B c")
    @mark({"a": ["c"]})
    def test_nearest_wins(self): run("a c")
@abc
class TestOldStyle(unittest.TestCase):
    def test_unittest(self): run("a c")
    def test_unittest_failure(self): self.fail("its own")
@mark("top.yaml")
def test_rules_at_the_root(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run("x y")
@mark
def test_default_rules(): run("p q")
@mark("loan")
def test_bundled(): run("verify_identity human_review")
@mark("bad.yaml")
def test_bad_rules(): pass
@mark("missing.yaml")
def test_missing_rules(): pass
@mark("abc.yaml", levle="tools")
def test_bad_option(): pass
@mark("abc.yaml", level="tols")
def test_bad_level(): pass
@mark(rules=3)
def test_bad_type(): pass
@mark(rules=[])
def test_no_rules(): pass
"""
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\naddopts = --strict-markers",
    "agent.py": AGENT,
    "top.yaml": "x: [y]",
    "tracekit.yaml": "p: [q]",
    "tests/abc.yaml": "a: [b]\nb: [c]",
    "tests/bad.yaml": "transitions: {a: [b]}\nstates: {a: {max_retrys: 1}}",
}
SKIP = "Illegal move: a -> c"


def run_pytest(root, source, *flags):
    """Each test's outcome and message, and all that was printed."""
    (root / "tests").mkdir()
    for name, text in {**FILES, "tests/test_it.py": source}.items():
        (root / name).write_text(text)
    plugins = ["-p", "tracekit", "-p", "asyncio", "-p", "xdist"]
    command = [sys.executable, "-m", "pytest", *plugins, "--junitxml=out.xml", *flags]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    outcomes = {
        case.get("name").removeprefix("test_"): (case[0].tag, case[0].text) if len(case) else ("passed", "")
        for case in ElementTree.parse(root / "out.xml").iter("testcase")
    }
    return outcomes, done.stdout


def assert_all_pass(root, source):
    outcomes, printed = run_pytest(root, source)
    assert {outcome for outcome, _ in outcomes.values()} == {"passed"}, printed
    return printed


@pytest.mark.parametrize("flags", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_each_test_gets_its_verdict(tmp_path, flags):
    expected = {
        "skips_a_step": ("failure", SKIP),
        "no_run": ("failure", "the test emitted no run"),
        "no_state": ("failure", "tracekit: "),
        "own_failure": ("failure", "its own"),
        "own_failure_with_no_run": ("failure", "its own"),
        "skipped": ("skipped", "not today"),
        "skipped_before_its_rules_are_read": ("skipped", ""),
        "expected_to_fail": ("skipped", ""),
        "async": ("failure", SKIP),
        "by_class": ("failure", SKIP),
        "unittest": ("failure", SKIP),
        "unittest_failure": ("failure", "its own"),
        "bad_rules": ("error", "tests/bad.yaml:2: unknown key `max_retrys`"),
        "missing_rules": ("error", "missing.yaml: no such rule file"),
        "bad_option": ("error", "did you mean `level`?"),
        "bad_level": ("error", "tols"),
        "bad_type": ("error", "not int"),
        "no_rules": ("error", "no rules to check against"),
    }
    outcomes, printed = run_pytest(tmp_path, HEAD + CASES, *flags)
    assert len(outcomes) == CASES.count("def test_")
    for name, (outcome, message) in outcomes.items():
        wanted, words = expected.get(name, ("passed", ""))
        assert (name, outcome, words in (message or "")) == (name, wanted, True), message
    assert "succeeded" in outcomes["skips_a_step"][1].partition("Checked 1 run")[2], "no timeline"
    assert SKIP not in outcomes["own_failure"][1]
    assert SKIP in printed.partition("- tracekit -")[2].partition("\n___")[0]
    assert "TracekitError" not in printed
    assert "--full-trace" not in printed


def test_a_trace_cannot_command_a_ci_runner(tmp_path):
    source = """
NAME = "#" + "#[error]forged"
pytestmark = abc
def test_finding(): run(f"a {NAME} b c")
def test_no_state(): run(NAME)
def test_own_failure():
    run(f"a {NAME}")
    assert 1 == 2
def test_left_open():
    run("a b c")
    TRACER.start_span(NAME)
"""
    outcomes, printed = run_pytest(tmp_path, HEAD + source)
    assert "[error]forged" in outcomes["finding"][1]
    assert "##[" not in printed


def test_it_is_free_when_unused(tmp_path):
    source = """
import sys, pytest
@pytest.fixture
def traces(): return "the project's own"
def test_own_fixture(traces): pass
def test_nothing_is_loaded():
    assert "tracekit.pytest_plugin" in sys.modules
    assert not {"polars", "opentelemetry", "tracekit.api"} & set(sys.modules)
"""
    assert_all_pass(tmp_path, source)


def test_a_provider_set_before_keeps_its_spans(tmp_path):
    source = """
pytestmark = abc
provider, exporter = telemetry()
trace.set_tracer_provider(provider)
@pytest.mark.parametrize("number", [1, 2])
def test_it(number, traces):
    run("a b c")
    assert (len(traces.spans), len(exporter.get_finished_spans())) == (4, 4 * number)
"""
    assert_all_pass(tmp_path, HEAD + source)


def test_a_provider_may_be_set_during_a_test_and_nothing_leaks(tmp_path):
    source = """
provider, exporter = telemetry()
left = []
@abc
def test_leaves_work_running():
    run("a b c")
    left.append(TRACER.start_span("background"))
def test_unmarked():
    assert not TRACER.start_span("unseen").is_recording()
@abc
def test_sets_it(traces):
    tool("c", context=trace.set_span_in_context(left[0]))
    left[0].end()
    run("a b c")
    trace.set_tracer_provider(provider)
    assert trace.get_tracer_provider() is provider
    run("a b c")
    assert (len(traces.spans), len(exporter.get_finished_spans())) == (8, 4)
def test_afterwards():
    run("a")
    assert len(exporter.get_finished_spans()) == 6
"""
    assert "had not ended (background)" in assert_all_pass(tmp_path, HEAD + source)


@pytest.mark.slow
def test_real_frameworks(tmp_path):
    source = """
pytestmark = abc

@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("trail", ["abc", "ac"])
def test_langgraph(trail, own):
    from langgraph.graph import START, StateGraph
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
    LangChainInstrumentor().instrument(tracer_provider=telemetry(sampler=ALWAYS_OFF)[0] if own else None)
    graph = StateGraph(dict).add_sequence([(name, lambda state: {}) for name in trail]).add_edge(START, "a")
    graph.compile().invoke({})
    LangChainInstrumentor().uninstrument()

@pytest.mark.asyncio
@pytest.mark.parametrize("trail", ["abc", "ac"])
async def test_pydantic_ai(trail):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    script = iter([*map(ToolCallPart, trail), TextPart("Done.")])
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse(parts=[next(script)])))
    agent.instrument = True
    for name in "abc":
        agent.tool_plain(name=name)(lambda: "done")
    await agent.run("Go.")
"""
    outcomes, printed = run_pytest(tmp_path, HEAD + source)
    assert len(outcomes) == 6
    for name, (outcome, message) in outcomes.items():
        assert (outcome, SKIP in message) == (("passed", False) if "abc" in name else ("failure", True)), printed
