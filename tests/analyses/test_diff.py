import json
import math
import runpy
from pathlib import Path

import pytest

from tests.support.cases import ABC, EPOCH, ROOT, calls, events, spans
from tracekit.analyses.significance import Proportion, rate_rise

POWER = runpy.run_path(str(ROOT / "benchmarks" / "diff_power.py"))
GATE = "--fail-on-regression"


def runs(trails):
    listed = [trail for trail, number in trails.items() for _ in range(number)]
    return [event for run, trail in enumerate(listed) for event in events(trail, f"r{run}")]


def timed(values, field="duration_ms"):
    return [{"run_id": f"r{run}", "state": "a", "ts": EPOCH, field: value} for run, value in enumerate(values)]


@pytest.fixture
def diff(cli, folder):
    def run(old, new, *flags, rules=None):
        flags += ("--rules", folder("rules.json", json.dumps(rules))) if rules else ()
        old, new = (runs(side) if isinstance(side, dict) else side for side in (old, new))
        return cli("diff", folder("old.jsonl", old), folder("new.jsonl", new), *flags)

    return run


@pytest.mark.parametrize(("low", "high"), [((1, 10), (8, 12)), ((30, 2000), (80, 2000)), ((0, 500), (2, 3))])
def test_the_chance_of_a_rise_is_exact(low, high):
    hits, whole = low[0] + high[0], low[1] + high[1]
    ways = sum(math.comb(high[1], each) * math.comb(low[1], hits - each) for each in range(high[0], hits + 1))
    assert rate_rise(Proportion(*low), Proportion(*high)) == pytest.approx(ways / math.comb(whole, hits))


@pytest.mark.parametrize(
    ("old", "new", "rules", "code"),
    [
        ({"a b c": 200}, {"a b c": 200}, ABC, 0),
        ({"a b c": 200}, {"a b c": 170, "a c": 30}, ABC, 1),
        ({"a b c": 170, "a c": 30}, {"a b c": 200}, ABC, 0),
        ({"a b c": 200}, {"a b c": 170, "a b": 30}, ABC, 1),
        (
            {"a b c": 200},
            {"a b c": 170, "a c": 30},
            {"transitions": ABC, "checks": {"illegal-transition": "warning"}},
            0,
        ),
        ({"a b c": 200}, {"a b c": 170, "a c": 30}, None, 0),
        ({"a b c": 200}, {"a b c": 170, "a b c!": 30}, None, 1),
        ({"a b c": 200}, {"a b c": 199, "a " + "b! " * 300 + "b c": 1}, ABC, 0),
        ({"a b c": 200}, {"a b c": 199, "a c " * 300: 1}, ABC, 0),
        ({"a b c": 5}, {"a b c": 4, "a c": 1}, ABC, 2),
        ({"a b c": 10}, {"a c": 10}, ABC, 1),
        ({"a b": 50}, {"x y": 50}, None, 2),
    ],
)
def test_only_a_real_regression_fails(diff, old, new, rules, code):
    assert diff(old, new, GATE, rules=rules).exit_code == code
    assert diff(old, new, rules=rules).exit_code == 0


SPREAD = [1000 + each for each in range(500)]


@pytest.mark.parametrize(
    ("old", "new", "field", "verdict"),
    [
        (SPREAD, [each * 1.5 for each in SPREAD], "duration_ms", "worse"),
        (SPREAD, [each * 0.5 for each in SPREAD], "duration_ms", "better"),
        (SPREAD, [each * 1.07 for each in SPREAD], "duration_ms", "small"),
        (SPREAD, [*SPREAD[1:], 10**8], "duration_ms", "noise"),
        (SPREAD, [each * (1 if each % 15 else 40) for each in SPREAD], "duration_ms", "worse"),
        ([2] * 100, [4] * 100, "duration_ms", "small"),
        ([1000] * 3, [2000] * 3, "duration_ms", "too few"),
        ([0.01] * 30, [0.02] * 3000, "cost", "worse"),
        ([0.01] * 100, [0.0105] * 100, "cost", "small"),
        ([0.01] * 100, [None] * 100, "cost", "not recorded"),
    ],
)
def test_time_and_cost_count_when_they_are_real_and_large(diff, old, new, field, verdict):
    measures = json.loads(diff(timed(old, field), timed(new, field), "--format", "json").stdout)["measures"]
    assert [each["verdict"] for each in measures if each["state"] == "a"] == [verdict]


def test_more_retries_are_a_regression_of_their_state(diff):
    done = diff({"a b! b c": 200}, {"a b! b c": 140, "a b! b! b c": 60}, "--format", "json", rules=ABC)
    verdicts = {(each["state"], each["measure"]): each["verdict"] for each in json.loads(done.stdout)["measures"]}
    assert verdicts["b", "retries"] == "worse"


def test_new_and_vanished_moves_are_shown_with_their_weight(diff):
    sides = {"a b c": 100, "a d c": 50}, {"a b c": 149, "a c": 1}
    lines = [" ".join(line.split()) for line in diff(*sides, "-o", "d.mmd").stdout.splitlines()]
    assert "a -> c 0.0% (0) 0.7% (1) new, noise" in lines
    assert "a -> d 33.3% (50) 0.0% (0) vanished, real" in lines
    assert "class d vanished" in Path("d.mmd").read_text()


def test_many_states_do_not_blunt_the_test_of_findings(diff):
    policy = {"states": {"bad": {"max_visits": 0}}}
    old, new = ({f"s{each} t{each}": 2 for each in range(1000 - bad // 2)} | {"bad": bad} for bad in (30, 70))
    done = diff(old, new, GATE, rules=policy)
    assert done.exit_code == 1
    assert "more rows; --format json has them all" in done.stdout


@pytest.mark.parametrize("side", ["OLD", "NEW"])
def test_an_unreadable_record_is_no_pass(diff, side):
    whole = "".join(json.dumps(each) + "\n" for each in runs({"a b c": 50}))
    sides = [whole + '{"run_id": "r1", "sta\n' * (name == side) for name in ("OLD", "NEW")]
    done = diff(*sides, GATE)
    assert done.exit_code == 2
    assert f"{side} has 1 record that could not be read" in done.stdout
    allowed = diff(*sides, GATE, rules={"transitions": ABC, "checks": {"unreadable-record": "warning"}})
    assert allowed.exit_code == 0
    assert f"{side}: skipped 1 record" in allowed.stderr


def test_both_sides_are_read_at_one_level(diff):
    rules = {"transitions": {"main": ["x"], "x": ["y"]}}
    old = spans("agent main 0-90\n  tool other 0-10")
    summary = json.loads(diff(old, calls("x 0-10, y 20-30"), "--format", "json", rules=rules).stdout)["summary"]
    assert summary["old"]["level"] == summary["new"]["level"] == "agents"
    done = diff(calls("x 0-10"), spans("agent main 0-90\n  model m 0-10"))
    assert done.exit_code == 2
    assert "NEW: no run of new.jsonl has a step at level tools" in done.stderr


def test_every_set_of_rules_is_compared(diff, folder):
    other = folder("other.yaml", "states: {d: {max_visits: 0}}")
    done = diff({"a b c": 100}, {"a b c": 100}, "--rules", other, GATE, rules=ABC)
    assert done.exit_code == 0
    assert "any error finding (other)" in done.stdout
    assert "any error finding (rules)" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "diff takes OLD and NEW, and got 0 arguments"),
        (["a.jsonl"] * 3, "got 3 arguments"),
        (["-", "-"], "both stdin"),
        (["a.jsonl", "none.jsonl"], "NEW: none.jsonl"),
        (["none.jsonl", "none.jsonl", "-o", "d.txt"], "cannot tell the format"),
    ],
)
def test_bad_arguments_are_refused(cli, folder, arguments, words):
    folder("a.jsonl", events("a b"))
    done = cli("diff", *arguments)
    assert done.exit_code == 2
    assert words in done.stderr


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_names_stay_text(diff, form):
    done = diff({"a b": 40}, {"a <img>|\x1b[2J": 40}, "--format", form, "-o", "d.svg")
    assert "\x1b" not in done.stdout
    assert "<img>" not in Path("d.svg").read_text()
    assert form == "text" or ("<img>" not in done.stdout and "```mermaid" in done.stdout)


@pytest.mark.parametrize(("scenario", "code"), [("same", 0), ("skips", 1)])
def test_seeded_pairs(scenario, code):
    assert POWER["exit_codes"](scenario, pairs=5, runs=2000)[code] >= 4
