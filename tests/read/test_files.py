import json

import pytest

import tracekit
from tests.support.cases import ABC, RECORDINGS, SAMPLES, events, found, trail

A, B, C = map(json.dumps, events("a b c"))


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (f"{A}\n{B}\n{C}", [1, 2, 3]),
        (f"\ufeff{A}\r\n\r\n{B}\r\n{C}\r\n", [1, 3, 4]),
        (f"{A}\r{B}\r{C}\r", [1, 2, 3]),
        (f"{A}\n{B}\n{C}".encode("utf-16"), [1, 2, 3]),
        (f"[{A}, {B}, {C}]", [1, 1, 1]),
        (f"[\n {A},\n\n {B},\n {C}\n]", [2, 4, 5]),
        (f"{A}{B}\n{C}", [1, 1, 2]),
        (f'[INFO] up\n09:00 INFO {A}\n{B}\n{C[:-1]}, "x": NaN}}', [2, 3, 4]),
        ("\n".join(json.dumps(event, indent=1) for event in events("a b c")), [1, 6, 11]),
        ('[\n"a",\n"b", "c"]', [2, 3, 3]),
    ],
)
def test_each_step_knows_its_line(folder, content, lines):
    runs = tracekit.load(folder("t.json", content), ABC)
    assert (trail(runs), runs.steps["line"].to_list(), found(runs)) == ("a b c", lines, [])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f'{A}\n{{"state": oops}}\n{B}\n{C}', 2),
        (f'{{"state": "x",\n{A}\n{B}\n{C}', 2),
        (f'{A}\n{B}\n{C}\n{{"run_id": "r", "st', 4),
        (f'[\n {A},\n {{"state": oops}},\n {B},\n {C}\n]', 3),
        (f'[{A}, {B}, {C}, {{"run', 1),
        (f'{A}\n{B}\n{C}\n{{"resourceSpans": [{{"scopeSpans": [{{"spans": [{{"name": "x"}}]}}]}}]}}', 4),
        (f"{A}\n{B}\n{C}\n" + '{"state": ' + "[" * 5000, 4),
    ],
    ids=range(7),
)
def test_a_bad_record_is_one_finding_and_the_rest_is_checked(folder, content, line):
    runs = tracekit.load(folder("t.json", content), ABC)
    assert (trail(runs), runs.findings.select("check", "line").rows()) == ("a b c", [("unreadable-record", line)])


def test_folders_patterns_and_files_named_twice(folder):
    folder("in/one.jsonl", f"{C}\n{A}")
    folder("in/deep/two.jsonl", B)
    folder("in/README.md", "# Traces")
    for given in ("in", ["in", "in/one.jsonl"], "in/**/*.*"):
        runs = tracekit.load(given, ABC)
        assert (trail(runs), runs.notes) == ("a b c", ["skipped 1 file with no trace"])


@pytest.mark.parametrize("name", ["skipped.pb", "skipped.base64.json", "skipped.console.json"])
def test_every_encoding_holds_the_same_run(name):
    lines = tracekit.load(SAMPLES / "loan/pydantic-ai-skipped.jsonl").steps
    other = tracekit.load(RECORDINGS / name).steps
    assert other.select("run", "state", "tokens").equals(lines.select("run", "state", "tokens"))
    assert (other["duration_ms"] - lines["duration_ms"]).abs().max() < 0.01


@pytest.mark.parametrize("name", ["skipped.base64.json", "skipped.console.json"])
def test_a_span_over_several_lines_is_found_at_its_first(name):
    line = tracekit.load(RECORDINGS / name, "loan").findings["line"][0]
    assert "execute_tool run_risk_rules" in "".join((RECORDINGS / name).read_text().splitlines()[line : line + 5])


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "nothing in it\n.*the agent ran"),
        ("[]", "nothing in it\n.*the agent ran"),
        ('{"data": [], "meta": {"page": 1}}', "nothing in it\n.*the agent ran"),
        ('{"detail": "Invalid token"}', "reports an error .`Invalid token`., so export it again"),
        ('{"traces": [{"traceID": "a", "rootServiceName": "b"}]}', "only a list of traces"),
        ('{"wherever": "a"}', "wherever; name the one with the state"),
        ('["x", "y"]', "seen with --level events: x, y"),
        ('{"sta', "cut off\n.*export it again"),
    ],
)
def test_what_cannot_be_checked_is_no_pass(folder, content, says):
    with pytest.raises(tracekit.TracekitError, match=says):
        tracekit.load(folder("t.json", content), ABC)


@pytest.mark.parametrize(("log", "runs"), [("session.jsonl", ["log"]), ("other.jsonl", ["log", "output"])])
def test_tool_results_are_passed_over_only_beside_their_log(folder, log, runs):
    folder(f"logs/{log}", events("a", "log"))
    folder("logs/session/tool-results/1.txt", events("a", "output"))
    assert tracekit.load("logs").runs["run"].to_list() == runs
