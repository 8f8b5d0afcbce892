"""The gate, coverage and baselines."""

import json

import pytest
from junitparser import JUnitXml

import tracekit
from tests.support.cases import ABC, events, load
from tracekit.results.gate import interval

TABLE = {**ABC, "*": ["human"]}


def corpus(**trails):
    """So many runs of each trail, as in `a_b_c=98`."""
    return [
        event
        for trail, runs in trails.items()
        for number in range(runs)
        for event in events(trail.replace("_", " "), f"{trail}-{number}")
    ]


@pytest.fixture
def lint(cli, folder):
    def run(records, *flags, **rules):
        rules = json.dumps({"transitions": TABLE, **rules})
        return cli("lint", folder("runs.jsonl", records), "--rules", folder("rules.json", rules), *flags)

    return run


@pytest.mark.parametrize(
    ("gate", "trails", "code", "says"),
    [
        ({"max_rate": {"illegal-transition": "2%"}}, {"a_b_c": 98, "a_c": 2}, 0, "accepted[illegal-transition]"),
        ({"max_rate": {"illegal-transition": "7%"}}, {"a_b_c": 93, "a_c": 7}, 0, "7 findings accepted; passed"),
        ({"max_rate": {"illegal-transition": "2%"}}, {"a_b_c": 97, "a_c": 3}, 1, "error[max-rate]: 3.0% of runs (3)"),
        ({"max_rate": {"illegal-transition": 0.02}, "confidence": "95%"}, {"a_b_c": 97, "a_c": 3}, 0, "warning[max-"),
        ({"max_rate": {"illegal-transition": 0.02}, "confidence": "95%"}, {"a_b_c": 94, "a_c": 6}, 1, "2.8% to 12.5%"),
        ({"max_rate": {"illegal-transition": 0}, "confidence": "95%"}, {"a_b_c": 99, "a_c": 1}, 1, "error[max-rate]"),
        ({"max_rate": {"illegal-transition": "50%"}}, {"a_b_c": 9, "a_b": 1}, 1, "error[unfinished-run]"),
        ({"max_rate": {"human": "10%"}}, {"a_b_c": 9, "a_human": 1}, 0, "passed"),
        ({"max_rate": {"human": "10%"}}, {"a_b_c": 8, "a_human": 2}, 1, "20.0% of runs (2) visit human"),
        ({"min_runs": 3}, {"a_b_c": 2}, 2, "the gate needs 3 runs, and the traces hold 2"),
        ({"min_runs": 3}, {"a_b_c": 3}, 0, "passed"),
        (
            {"min_coverage": "50%"},
            {"a_b_human": 1},
            0,
            "1 of 2 moves (50.0%)\n  no run took: b -> c\n  no run visited: c",
        ),
        ({"min_coverage": "51%"}, {"a_b_human": 1}, 1, "add cases that take b -> c"),
        ({"max_rate": {"humen": "1%"}}, {"a_b_c": 1}, 2, "neither a check nor a state; did you mean `human`?"),
        ({"max_rate": {"unreadable-record": "1%"}}, {"a_b_c": 1}, 2, "has no rate"),
        ({"max_rate": {"human": 2}}, {"a_b_c": 1}, 2, "write it as 2%"),
        ({"confidence": "100%"}, {"a_b_c": 1}, 2, "95% is usual"),
    ],
)
def test_the_gate_decides(lint, gate, trails, code, says):
    done = lint(corpus(**trails), gate=gate)
    assert (done.exit_code, says in done.output) == (code, True), done.output


@pytest.mark.parametrize(("severity", "code"), [("warning", 1), ("off", 2)])
def test_a_milder_severity_does_not_get_round_the_gate(lint, severity, code):
    gate = {"max_rate": {"illegal-transition": "1%"}}
    assert lint(corpus(a_c=1), gate=gate, checks={"illegal-transition": severity}).exit_code == code


def test_a_run_counts_once_however_many_findings_it_has(lint):
    done = lint(corpus(a_b_c=3, a_c_a_c=1), "--format", "json", gate={"max_rate": {"illegal-transition": "25%"}})
    said = json.loads(done.stdout)
    assert [(rate["runs"], rate["share"], rate["verdict"]) for rate in said["rates"]] == [(1, 0.25, "within")]
    assert [finding["accepted"] for finding in said["findings"]] == ["gate"] * 3


@pytest.mark.parametrize(
    ("hits", "runs", "bounds"), [(0, 10, (0, 0.2775)), (10, 100, (0.0552, 0.1744)), (5, 5, (0.5655, 1))]
)
def test_the_interval_is_wilsons(hits, runs, bounds):
    assert interval(hits, runs, 0.95) == pytest.approx(bounds, abs=1e-4)


def test_coverage_counts_legal_moves_through_groups_and_patterns():
    rules = "{transitions: {a: [G, a], G: [z_*], '*': [human]}, states: {G: {any_of: [b, c]}}}"
    runs = load(events("a! a b c z_1") + events("a z_2", "other"), rules)
    assert runs.coverage.rows() == [("a", "G", 1), ("a", "a", 0), ("G", "z_*", 1)]


def test_the_api_applies_the_gate():
    load(corpus(a_b_c=1, a_c=1), {"transitions": ABC, "gate": {"max_rate": {"illegal-transition": 0.5}}}).assert_valid()
    with pytest.raises(tracekit.TracekitError, match="needs 2 runs"):
        load("a b c", {"transitions": ABC, "gate": {"min_runs": 2}}).assert_valid()


def test_a_baseline_accepts_known_kinds_in_other_runs_and_fails_on_new_ones(lint):
    assert lint(corpus(a_c=1, a=1), "--write-baseline", "known.json").exit_code == 0
    again = lint(events("a c", "tomorrow"), "--baseline", "known.json")
    assert again.exit_code == 0
    assert "can leave the baseline: unfinished-run a\n" in again.stdout
    new = lint(corpus(a_c=5, a_b_a_b_c=1), "--baseline", "known.json")
    assert (new.exit_code, new.stdout.partition("\n")[0]) == (1, "error[illegal-transition]: Illegal move: b -> a")
    load("a c", TABLE, baseline="known.json").assert_valid()


@pytest.mark.parametrize(("traced", "saved"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_a_baseline_holds_in_either_unicode_form(lint, folder, traced, saved):
    known = json.dumps({"tracekit_baseline": 1, "accepted": [{"check": "unknown-state", "state": saved}]})
    done = lint(events(f"a {traced} b c"), "--baseline", folder("known.json", known))
    assert (done.exit_code, "can leave the baseline" in done.stdout) == (0, False)


def test_a_baseline_tells_prerequisites_apart_and_not_where_a_budget_ran_out(cli, folder):
    rules = ["--rules", folder("p.yaml", "{states: {pay: {requires: [x, y]}}, limits: {steps: 2}}")]
    cli("lint", folder("old.jsonl", events("x pay q")), *rules, "--write-baseline", "known.json")
    codes = [
        cli("lint", folder("new.jsonl", events(trail)), *rules, "--baseline", "known.json").exit_code
        for trail in ("x pay z", "y pay")
    ]
    assert codes == [0, 1]


def test_a_baseline_does_not_hide_a_rising_rate_or_an_unreadable_record(lint, folder):
    lint(corpus(a_c=1), "--write-baseline", "known.json")
    assert (
        lint(corpus(a_c=1), "--baseline", "known.json", gate={"max_rate": {"illegal-transition": "5%"}}).exit_code == 1
    )
    cut = json.dumps(events("a")[0]) + '\n{"run_id": "r", "sta'
    assert lint(cut, "--write-baseline", "known.json").exit_code == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('{"tracekit_baseline": 3, "accepted": {}}', "known.json: this baseline is of format 3"),
        ('{"tracekit_baseline": 1, "accepted": [{"check": "timeot"}]}', "did you mean `timeout`?"),
        ('{"tracekit_baseline": 1, "accepted": [{"check": "timeout", "stat": "a"}]}', "unknown field `stat`"),
        ("{\n<<<<<<< HEAD", "known.json:2: not a baseline: it holds a merge conflict"),
        ('{"tracekit_baseline": 1, "accepted": [\n{"check": "timeout"},\n]}', "known.json:2: not a baseline"),
        ("\n", "the file is empty"),
    ],
)
def test_a_bad_baseline_is_refused(lint, folder, text, says):
    done = lint(corpus(a_b_c=1), "--baseline", folder("known.json", text))
    assert (done.exit_code, says in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("formats", "says"),
    [("json text", "two formats would go to stdout"), ("jsn", "`json`"), ("json=", "names no file")],
)
def test_formats_that_cannot_be_written_are_refused(lint, formats, says):
    done = lint(corpus(a_b_c=1), *(f"--format={each}" for each in formats.split()))
    assert (done.exit_code, says in done.stderr) == (2, True)


def test_from_a_new_folder_to_a_failing_build(cli, folder):
    folder("traces/monday.jsonl", corpus(a_b_c=96, a_c=4))
    assert cli("learn", "traces", "-o", "tracekit.yaml").exit_code == 0
    assert cli("lint", "traces").exit_code == 1
    assert cli("lint", "traces", "--write-baseline", "known.json").exit_code == 0
    assert cli("lint", "traces", "--baseline", "known.json").exit_code == 0
    folder("traces/tuesday.jsonl", corpus(b_c=1))
    assert cli("lint", "traces", "--baseline", "known.json", "--format", "junit=junit.xml").exit_code == 1
    cases = [case for suite in JUnitXml.fromfile("junit.xml") for case in suite]
    assert (len(cases), [case.name for case in cases if not case.is_passed]) == (101, ["b_c-0"])
