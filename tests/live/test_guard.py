import asyncio
import dataclasses
import functools
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import ABC, found
from tracekit import Guard, Refused, TracekitError

PAY = {"states": {"pay": {"once_per": "args.order"}, "look": {}}}


def attempt(guard, name, args=None, **given):
    """The check that refused the step, or None if it ran."""
    try:
        with guard.step(name, args, **given):
            return None
    except Refused as refused:
        return refused.finding.check


def checks(findings):
    return [finding.check for finding in findings]


def test_a_refused_step_does_not_run_and_leaves_the_run_where_it_was(tmp_path, cli):
    guard = Guard("loan", run="app-17", record=(record := tmp_path / "runs.jsonl"))
    assert guard.allowed() == ["verify_identity", "human_review"]
    assert attempt(guard, "verify_identity") is None
    with pytest.raises(Refused) as caught, guard.step("run_risk_rules"):
        pytest.fail("the body ran")
    assert str(caught.value) == (
        "Refused, and not run. Illegal move: verify_identity -> run_risk_rules. Allowed now: pull_credit, human_review."
    )
    finding = pickle.loads(pickle.dumps(caught.value)).finding
    assert (finding.run, finding.step, finding.source, finding.rule_line) == ("app-17", 2, "verify_identity", 4)
    guard.move("human_review")
    assert guard.finish() == guard.finish() == guard.allowed() == []
    assert cli("lint", record, "--rules", "loan").exit_code == 0
    stats = json.loads(cli("stats", record, "--format", "json").stdout)
    assert (stats["summary"]["steps"], stats["summary"]["refused"]) == (2, 1)
    assert stats["refusals"] == [{"state": "run_risk_rules", "check": "illegal-transition", "count": 1}]
    assert "run_risk_rules  illegal-transition      1" in cli("stats", record).stdout
    with pytest.raises(TracekitError, match="has finished"):
        guard.move("human_review")


def test_an_exception_fails_the_step_and_passes_on():
    guard = Guard(ABC)
    with pytest.raises(KeyError), guard.step("a"):
        raise KeyError
    assert (guard.allowed(), attempt(guard, "b"), attempt(guard, "a")) == (["a"], "ignored-failure", None)
    assert checks(guard.finish()) == ["unfinished-run"]


def test_without_enforcing_it_reports_and_a_warning_never_refuses():
    for guard in (Guard(ABC, enforce=False), Guard({"transitions": ABC, "checks": {"illegal-transition": "warning"}})):
        assert [attempt(guard, name) for name in "ac"] == [None, None]
        assert checks(guard.finish()) == ["illegal-transition"]


@pytest.mark.parametrize(
    ("state", "ends"),
    [
        ({"timeout": "1ms"}, "timeout"),
        ({"when": "result.ok = true"}, "guard-failed"),
        ({"fields": "result.why"}, "missing-field"),
    ],
)
def test_what_a_steps_end_shows_is_reported_then(state, ends):
    guard = Guard({"states": {"a": state}})
    with guard.step("a") as step:
        threading.Event().wait(0.003)
        step.result = '{"ok": false}'
        assert guard.findings == []
    assert checks(guard.findings) == [ends]


def test_a_once_only_step_may_be_tried_again_only_after_a_failure():
    guard = Guard(PAY)
    with pytest.raises(OSError, match="down"), guard.step("pay", {"order": 1}):
        raise OSError("down")
    with guard.step("pay", {"order": 1}):
        assert [attempt(guard, "pay", {"order": order}) for order in (1, 2)] == ["duplicate-effect", None]
    assert [attempt(guard, "pay", args) for args in ({"order": "1"}, {})] == ["duplicate-effect", "not-recorded"]
    assert guard.finish() == []


def test_of_racing_threads_one_pays():
    with ThreadPoolExecutor(8) as pool:
        for _ in range(30):
            guard, start = Guard(PAY), threading.Barrier(8)

            def race(_, guard=guard, start=start):
                start.wait()
                return attempt(guard, "pay", {"order": 1})

            assert list(pool.map(race, range(8))).count(None) == 1


def test_of_racing_tasks_one_pays():
    guard, paid = Guard(PAY), []

    @guard.tool
    async def pay(order=1):
        await asyncio.sleep(0)
        paid.append(order)
        return "done"

    async def main():
        async with guard.step("look"):
            pass
        return await asyncio.gather(pay(1), pay(order=1), pay(), return_exceptions=True)

    assert ([type(each) for each in asyncio.run(main())], paid) == ([str, Refused, Refused], [1])


@pytest.mark.parametrize("record", [None, "r.jsonl"])
@pytest.mark.parametrize("succeeded", [True, False])
def test_a_cancelled_once_only_step_waits_to_be_settled(succeeded, record, folder):
    guard = Guard(PAY, record=record)

    async def hang(name):
        async with asyncio.timeout(0), guard.step(name, {"order": 1}):
            await asyncio.Event().wait()

    for name in ("look", "pay"):
        with pytest.raises(TimeoutError):
            asyncio.run(hang(name))
    assert (guard.unsettled, attempt(guard, "pay", {"order": 1})) == (["pay"], "not-recorded")
    guard.settle("pay", succeeded=succeeded)
    assert attempt(guard, "pay", {"order": 1}) == ("duplicate-effect" if succeeded else None)
    assert guard.finish() == (found(tracekit.load(record, PAY)) if record else []) == []


def test_a_step_lasts_as_long_as_the_work_whatever_wraps_the_tool():
    guard = Guard(ABC)

    async def a(works):
        if not works:
            raise KeyError
        return "done"

    handing_on = guard.tool("a")(lambda works: a(works))
    with pytest.raises(KeyError):
        asyncio.run(handing_on(False))
    assert guard.allowed() == ["a"]
    assert (asyncio.run(handing_on(True)), guard.allowed()) == ("done", ["b"])
    blocking = guard.tool("b")(functools.wraps(a)(lambda works: asyncio.run(a(works))))
    assert (blocking(True), guard.allowed()) == ("done", ["c"])


@pytest.mark.parametrize(
    ("limits", "instead"),
    [({}, "Allowed now: any step that has no rule."), ({"steps": 1}, "No step is allowed now.")],
)
def test_a_policys_refusal_says_whether_other_tools_are_left(limits, instead):
    guard = Guard({"states": {"pay": {"max_visits": 1}}, "limits": limits})
    guard.move("pay")
    with pytest.raises(Refused) as caught:
        guard.move("pay")
    assert str(pickle.loads(pickle.dumps(caught.value))).endswith(instead)


def test_a_tool_keeps_its_signature_and_may_have_another_state():
    guard = Guard({"states": {"refund": {"when": "args.amount <= 100", "by": "billing", "max_visits": 1}}})

    @guard.tool("refund", actor="billing")
    def give_back(order: int, **options):
        """Give money back."""
        return order

    assert (give_back.__name__, give_back.__doc__) == ("give_back", "Give money back.")
    with pytest.raises(Refused, match=r"args.amount = 900 \(allowed when: args.amount <= 100\). Allowed now: refund"):
        give_back(7, amount=900)
    assert (guard.allowed_tools([give_back]), guard.allowed(actor="sales")) == ([give_back], [])
    assert (give_back(7, amount=9), guard.allowed_tools([give_back])) == (7, [])
    with pytest.raises(TracekitError, match="returns its result"):
        guard.tool(lambda: (yield))


def test_the_filter_knows_tools_of_every_shape():
    named = dataclasses.make_dataclass("Tool", ["name"])
    shapes = [str, named, lambda name: {"name": name}, lambda name: {"type": "function", "function": {"name": name}}]
    assert Guard(ABC).allowed_tools(shape(name) for shape in shapes for name in "abz") == [each("a") for each in shapes]


def test_the_filter_offers_a_tool_that_may_match_an_allowed_state():
    match = {"test": {"match": "name = 'Bash' and args.command ~ 'pytest'"}}
    guard = Guard({"transitions": {"Edit": ["test"]}, "states": match})
    assert guard.allowed_tools(["Bash", "Edit", "Read"]) == ["Edit"]
    guard.move("Edit")
    assert guard.allowed_tools(["Bash", "Edit", "Read"]) == ["Bash"]
    assert [attempt(guard, "Bash", {"command": each}) for each in ("ls", "pytest")] == ["unknown-state", None]


@pytest.mark.parametrize("enforce", [True, False])
def test_calls_during_a_state_answer_to_its_tools(enforce, tmp_path):
    rules = {"transitions": {"read": ["write"], "write": ["ship"]}, "states": {"write": {"tools": ["read", "edit_*"]}}}
    guard = Guard(rules, record=tmp_path / "r.jsonl", enforce=enforce)
    with guard.step("read"):
        assert attempt(guard, "grep") is None
    guard.move("write")
    assert guard.allowed_tools(["edit_file", "read", "rm", "ship"]) == ["edit_file", "read", "ship"]
    outcomes = [attempt(guard, name) for name in ("edit_file", "read", "rm", "ship")]
    assert outcomes == [None, None, "forbidden-tool" if enforce else None, None]
    expected = [] if enforce else ["forbidden-tool"]
    assert checks(guard.finish()) == list(tracekit.load(tmp_path / "r.jsonl", rules).findings["check"]) == expected
    assert checks(Guard.resume(rules, tmp_path / "r.jsonl", run=guard.run).finish()) == expected


def test_a_nested_machine_is_guarded(folder):
    folder("inner.yaml", "{draft: [check], check: [done]}")
    folder("outer.yaml", "{transitions: {plan: [build], build: [ship]}, states: {build: {machine: inner.yaml}}}")
    guard = Guard("outer.yaml", record="r.jsonl")
    guard.move("plan")
    with guard.step("build"):
        assert "draft" in guard.allowed()
        assert [attempt(guard, name) for name in ("check", "draft", "oops")] == ["illegal-start", None, "unknown-state"]
    guard.move("ship")
    expected = [(2, "Unfinished run: it stopped at draft (inside build)")]
    assert [(each.step, each.message) for each in guard.finish()] == expected
    assert tracekit.load("r.jsonl", "outer.yaml").findings.select("step", "message").rows() == expected


def test_heartbeats_are_one_step(tmp_path):
    rules = {"transitions": ABC, "trace": {"repeats": "merge"}, "limits": {"steps": 3}}
    guard = Guard(rules, record=tmp_path / "r.jsonl")
    for name in "aabbbc":
        guard.move(name)
    assert guard.finish() == found(tracekit.load(tmp_path / "r.jsonl", rules)) == []


def test_a_record_is_read_whatever_the_rules_say_of_other_traces(tmp_path):
    trace = {"level": "tools", "run": "job", "fields": {"state": "phase", "time": "at"}, "time_format": "%d/%m/%Y"}
    guard = Guard(rules := {"transitions": ABC, "trace": trace}, record=tmp_path / "r.jsonl", enforce=False)
    assert [attempt(guard, name) for name in "ac"] == [None, None]
    assert found(tracekit.load(tmp_path / "r.jsonl", rules)) == ["illegal-transition a>c"]


@pytest.mark.parametrize("content", [False, True])
def test_a_record_holds_only_named_values_unless_asked(content, tmp_path):
    guard = Guard(PAY, record=(record := tmp_path / "r.jsonl"), content=content)
    with guard.step("pay", {"order": 7, "card": "secret"}, data={"who": "secret"}) as step:
        step.result = "secret"
    assert ('"order":7' in record.read_text(), record.read_text().count("secret")) == (True, 3 * content)


def test_odd_values_are_judged_as_lint_reads_them(tmp_path):
    class Broken:
        def __str__(self):
            raise RuntimeError

    loop = {}
    loop["self"] = loop
    point = dataclasses.make_dataclass("Point", ["x"])
    orders = [
        {"a": 1, "b": 2},
        {"b": 2, "a": 1},
        "\ud800",
        "\ufffd",
        Path("p"),
        "p",
        point(1),
        {"x": 1},
        loop,
        loop,
        {1},
        [1],
    ]
    guard = Guard(PAY, record=tmp_path / "r.jsonl", enforce=False)
    for order in [*orders, float("nan"), Broken(), 10**30, 1.5]:
        attempt(guard, "pay", {"order": order})
    expected = [*(("duplicate-effect", step) for step in range(2, 13, 2)), ("not-recorded", 13)]
    assert [(each.check, each.step) for each in guard.finish()] == expected
    assert tracekit.load(tmp_path / "r.jsonl", PAY).findings.select("check", "step").rows() == expected


@pytest.mark.parametrize("path", ["missing/r.jsonl", ".", "/dev/full"])
def test_a_guard_that_cannot_write_refuses(path, folder):
    assert attempt(Guard(ABC, record=path), "a") == "not-recorded"
    assert attempt(guard := Guard(PAY, record=path, enforce=False), "look") is None
    assert f"cannot write to {path}" in guard.finish()[0].message


def test_an_end_that_could_not_be_written_goes_out_with_the_next_line(folder):
    Path("logs").mkdir()
    guard = Guard(ABC, record="logs/r.jsonl")
    with guard.step("a"):
        Path("logs").rename("away")
    assert attempt(guard, "b") == "not-recorded"
    Path("away").rename("logs")
    assert ([attempt(guard, name) for name in "bc"], guard.finish()) == ([None, None], [])
    assert found(tracekit.load("logs", ABC)) == []


CRASH = f"""
import os, tracekit
guard = tracekit.Guard({PAY}, run="r", record="r.jsonl")
guard.move("pay", {{"order": 1}})
with guard.step("pay", {{"order": 2}}):
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("succeeded", [True, False])
def test_after_a_kill_a_once_only_step_waits_to_be_settled(succeeded, folder):
    assert subprocess.run([sys.executable, "-c", CRASH]).returncode == -9
    for _ in range(2):
        guard = Guard.resume(PAY, "r.jsonl", run="r")
        assert (guard.unsettled, checks(guard.findings), guard.allowed()) == (["pay"], ["not-recorded"], ["look"])
        assert attempt(guard, "pay", {"order": 2}) == "not-recorded"
    with guard.step("look"):
        guard.settle("pay", succeeded=succeeded)
    expected = ["duplicate-effect", "duplicate-effect" if succeeded else None, None]
    assert [attempt(guard, "pay", {"order": order}) for order in (1, 2, 3)] == expected
    assert guard.finish() == Guard.resume(PAY, "r.jsonl", run="r").unsettled == []
    runs = tracekit.load("r.jsonl", PAY)
    assert (found(runs), runs.steps["status"][1]) == ([], "ok" if succeeded else "error")


def test_a_run_goes_on_after_half_a_line(folder):
    Guard(ABC, run="r", record="r.jsonl").move("a")
    folder("r.jsonl", Path("r.jsonl").read_text() + '{"tracekit_record":1,"run_id":"r","ts":"20')
    guard = Guard.resume(ABC, "r.jsonl", run="r")
    guard.move("b")
    assert Guard.resume(ABC, "r.jsonl", run="r").allowed() == ["c"]


def test_a_line_cut_anywhere_is_passed_over_and_a_damaged_one_is_not(folder):
    guard = Guard(PAY, run="r", record="r.jsonl")
    guard.move("look")
    guard.move("pay", {"order": {"id": 'é"}}}\\'}})
    first, second = Path("r.jsonl").read_bytes().splitlines(keepends=True)
    for length in range(len(second) - 1):
        Path("r.jsonl").write_bytes(first + second[:length])
        assert Guard.resume(PAY, "r.jsonl", run="r").unsettled == []
    Path("r.jsonl").write_bytes(first + second[:-2] + b",}\n")
    with pytest.raises(TracekitError, match=r"r.jsonl:2: not a line that a guard wrote"):
        Guard.resume(PAY, "r.jsonl", run="r")


@pytest.mark.parametrize(("old", "new"), [('Z"', '+00:00"'), ('Z"', '+0530"'), (":1,", ":1.0,"), (":1,", ':"1",')])
def test_a_run_is_resumed_from_a_record_that_another_program_has_saved(old, new, folder):
    Guard(ABC, run="r", record="r.jsonl").move("a")
    folder("r.jsonl", Path("r.jsonl").read_text().replace(old, new))
    assert Guard.resume(ABC, "r.jsonl", run="r").allowed() == ["b"]


def test_resuming_says_what_is_wrong(folder, cli):
    with pytest.raises(TracekitError, match="cannot read the record"):
        Guard.resume(ABC, "r.jsonl", run="r")
    for _ in range(2):
        Guard(ABC, run="r", record="r.jsonl").move("a")
    for run, cause in (("other", "no run is called `other`"), ("r", "two guards have recorded")):
        with pytest.raises(TracekitError, match=cause):
            Guard.resume(ABC, "r.jsonl", run=run)
    folder("r.jsonl", Path("r.jsonl").read_text().replace('"tracekit_record":1', '"tracekit_record":2'))
    with pytest.raises(TracekitError, match=r"r.jsonl:1: this record is of format 2"):
        Guard.resume(ABC, "r.jsonl", run="r")
    assert "r.jsonl:1: this record is of format 2" in cli("stats", "r.jsonl").stderr


def in_a_process(code):
    """A tracer provider can be set only once in a process."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_guard_imports_no_polars():
    code = "import sys, tracekit; g = tracekit.Guard('loan'); g.move('human_review'); g.finish()"
    assert in_a_process(f"{code}; print('polars' in sys.modules)") == "False\n"


SPANS = """
import contextlib, tracekit
from opentelemetry import trace
guard = tracekit.Guard({"a": ["b"], "b": ["c"]}, run="r")
tracekit.FileExporter("traces").install()
tracer = trace.get_tracer("framework")
def span(operation, name):
    marks = {"gen_ai.operation.name": operation, "gen_ai.tool.name": name}
    own = tracer.start_as_current_span(f"{operation} {name}", attributes=marks)
    return own if FRAMEWORK else contextlib.nullcontext()
with span("invoke_agent", "main"):
    for name in "acb":
        with contextlib.suppress(tracekit.Refused), span("execute_tool", name), guard.step(name):
            pass
    guard.finish()
"""


@pytest.mark.parametrize("framework", [False, True])
def test_spans_tell_of_states_moves_and_findings_and_lint_as_the_run_went(framework, folder):
    in_a_process(f"FRAMEWORK = {framework}" + SPANS)
    requests = [json.loads(line) for path in Path("traces").iterdir() for line in path.read_text().splitlines()]
    spans = [span for each in requests for span in each["resourceSpans"][0]["scopeSpans"][0]["spans"]]
    told = {span["name"]: {each["key"]: each["value"].popitem()[1] for each in span["attributes"]} for span in spans}
    assert {"tracekit.run": "r", "tracekit.from": "a", "tracekit.state": "b"}.items() <= told["b"].items()
    assert told["tracekit.refusal"]["tracekit.check"] == "illegal-transition"
    assert told["tracekit.finding"]["tracekit.check"] == "unfinished-run"
    runs = tracekit.load("traces", ABC)
    assert (found(runs), runs.notes) == (["unfinished-run b"], ["skipped 1 step that a guard refused"])
    assert tracekit.load("traces").steps["state"].to_list() == ["a", "b"]
