"""Each rule at the very point where its verdict, or the cause that it names, turns."""

import pytest
from ruamel.yaml import YAML

import tracekit
from tests.support.cases import ABC, EPOCH, calls, events, found, load, spans
from tracekit.checks.soundness import faults_in
from tracekit.rulefiles.load import load_machine


def having(trail, *data):
    """The trail's events, each with the fields at its place in `data`."""
    return [event | (data[index] if index < len(data) else {}) for index, event in enumerate(events(trail))]


def said(runs):
    return " | ".join(filter(None, runs.findings.select("message", "help", "rule").row(0)))


EITHER = "{transitions: {a: [{to: b, %s}, {to: b, %s}]}}"


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        ("{initial: a, states: {a: {}, b: {}}}", "b a", ["illegal-start b"]),
        ("{initial: [], transitions: {a: [b]}}", "a b", ["illegal-start a"]),
        ("{transitions: {a: [b, failed]}, states: {failed: {on_error: b}}}", "a failed b", []),
        ("{transitions: {G: [c]}, states: {G: {any_of: [a, b]}}}", "a b! c", []),
        ("{transitions: {G: [b, failed]}, states: {G: {all_of: [x, y]}}}", "x failed", ["failed-run failed"]),
        # A retry and a recovery come by no move, so a move's terms do not bind them.
        ("{transitions: {a: [{to: a, max: 0}, b]}}", "a! a b", []),
        ("{transitions: {a: [{to: a, max: 0}, b]}}", "a a b", ["visit-limit a"]),
        ("{transitions: {a: [{to: b, max: 0}]}, states: {a: {on_error: b}}}", "a! b", []),
        ("{transitions: {a: [{to: failed, max: 0}]}}", "a! failed", ["visit-limit failed", "failed-run failed"]),
        # Of two moves to one state, a step comes by the one that it fits best.
        (EITHER % ("on: go", "by: x"), having("a b", {}, {"actor": "x"}), []),
        (EITHER % ("by: x", "on: go"), having("a b", {}, {"event": "go"}), []),
        (EITHER % ("when: n = 1", "by: x"), having("a b", {"n": 2}), ["not-recorded b"]),
        (EITHER % ("max: 0", "by: x"), having("a b", {}, {"actor": "x"}), []),
        ("{transitions: {a: [{to: a, max: 1}, b]}}", "a a a a b", ["visit-limit a"]),
    ],
)
def test_moves(rules, records, expected):
    assert found(load(records, rules)) == expected


SILENT = "{transitions: {a: [b]}, states: {%s}, checks: {unfinished-run: off}}"
LATER = [{"run_id": "other", "state": state, "ts": EPOCH + 60} for state in "ab"]
GROUP = "{states: {G: {any_of: [a, b], %s}}}"


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        (SILENT % "a: {max_silence: 60s}", [*events("a"), *LATER], []),
        (SILENT % "a: {max_silence: 59s}", [*events("a"), *LATER], ["stalled a"]),
        (SILENT % "a: {max_silence: 9s}", [*events("a?"), *LATER], []),
        (SILENT % "b: {max_silence: 9s}", [*events("a"), *LATER], []),
        (SILENT % "G: {any_of: [a], max_silence: 9s}", [*events("a"), *LATER], ["stalled a"]),
        (SILENT % "a: {max_silence: 9s}", [{"state": "a"}], ["not-recorded a"]),
        (SILENT % "a: {max_silence: 9s}", [{"run_id": "r", "state": "a"}, *LATER], ["not-recorded a"]),
        (SILENT % "b: {max_silence: 9s}", [{"state": "a"}], []),
        ("{states: {a: {timeout: 10ms}}}", calls("a 0-10"), []),
        ("{states: {a: {timeout: 10ms}}}", calls("a 0-10.001"), ["timeout a"]),
        ("{states: {a: {timeout: 1s}}}", [{"state": "a", "duration_ms": 5}], []),
        (GROUP % "timeout: 29ms", calls("a 0-10, b 20-30"), ["timeout b"]),
        (GROUP % "timeout: 9ms", [{"state": state, "duration_ms": 5} for state in "axab"], ["timeout b"]),
        (GROUP % "timeout: 15ms", calls("a 0-10, x 20-30, b 40-50"), []),
        ("{states: {G: {any_of: [a], max_retries: 0}}}", "a failed a", []),
        ("{states: {G: {any_of: [a], max_visits: 1}}}", "a failed a", []),
        (GROUP % "max_visits: 1", [*events("a b"), *events("a", "s")], []),
        ("{limits: {cost: 0.3}}", having("a b", {"cost": 0.1}, {"cost": 0.2}), []),
        ("{limits: {cost: 0.3}}", having("a b c d", *({"cost": n} for n in (0.1, 0.2, 0.1))), ["over-budget c"]),
        (
            "{limits: {tokens: 5}}",
            [*having("a", {"tokens": 6}), *(event | {"tokens": 3} for event in events("x y z", "s"))],
            ["over-budget a", "over-budget y"],
        ),
        ("{limits: {tokens: 5}}", "a", ["not-recorded a"]),
        ("{limits: {tokens: 5}, trace: {level: tools}}", spans("agent m 0-9;   model m 1-5 in=6"), ["over-budget"]),
        (
            "{limits: {cost: 0.01}}",
            spans("agent m 0-99;   model gpt-4o 0-5 in=100000;   model homemade 6-9 in=1;   tool a 10-20"),
            ["over-budget a"],
        ),
        ("{limits: {duration: 1s}}", "a b c d", ["over-budget b"]),
        (
            "{limits: {duration: 9ms}}",
            [{"run_id": run, "state": state, "duration_ms": 5} for run in "rs" for state in "abc"],
            ["over-budget b"] * 2,
        ),
        ("{limits: {duration: 1s}}", calls("a 0-10"), ["over-budget a"]),
        ("{limits: {duration: 9ms}}", [{"state": "a", "duration_ms": 5}], []),
        ("{limits: {tokens: 5}}", spans("agent m 0-99;   model homemade 6-9 in=1;   tool a 10-20"), []),
        ("{limits: {duration: 2s}}", "a b c", []),
        ("{limits: {duration: 25ms}}", calls("a 0-10, b 20-30, c 40-50"), ["over-budget b"]),
        ("{limits: {duration: 9ms}}", [{"state": state, "duration_ms": 5} for state in "abc"], ["over-budget b"]),
        ("{limits: {duration: 9ms}}", [{"state": "a"}], ["not-recorded a"]),
    ],
)
def test_budgets(rules, records, expected):
    assert found(load(records, rules)) == expected


REQUIRES = "{transitions: {a: [b], b: [c]}, states: {c: {requires: b}}, checks: {%s}}"
KEYED = "{states: {a: {%s: {state: b, same: k}}}}"
K1, K2 = {"k": 1}, {"k": 2}


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        (REQUIRES % "illegal-start: off", "c", ["missing-prerequisite c"]),
        (REQUIRES % "illegal-transition: warning", "a c", ["illegal-transition a>c", "missing-prerequisite c"]),
        (REQUIRES % "illegal-transition: warning, missing-prerequisite: warning", "a c", ["illegal-transition a>c"]),
        ("{states: {c: {requires: {state: b, since: a}}}}", calls("b 0-90, a 10-20, b 30-40, c 95-99"), []),
        (
            "{states: {c: {requires: {state: b, same: k, since: a}}}}",
            calls("b 0-90 k=1, a 10-20, b 30-40 k=2, c 95-99 k=1"),
            ["missing-prerequisite c"],
        ),
        (GROUP % "requires: x", "a b", ["missing-prerequisite a"]),
        # A step with no value cannot be judged, unless nothing on that side of it could have matched.
        (KEYED % "requires", having("b! a b", K1, {}, K1), ["missing-prerequisite a"]),
        (KEYED % "followed_by", having("b a b", K1, {}, K1), ["not-recorded a"]),
        ("{states: {a: {requires: {state: b, same: [k, j]}}}}", having("b a", K1, K1), ["not-recorded a"]),
        (GROUP % "once_per: k", having("a b", {}, K1), []),
        (GROUP % "once_per: k", having("a b x b", K1, K1, {}, K1), ["duplicate-effect b"]),
        (GROUP % "once_per: k", having("a x b a", K1, {}, K1, K1), ["duplicate-effect b"]),
        (GROUP % "once_per: k", having("a b x a", K1, K2, {}, K2), ["duplicate-effect a"]),
        ("{states: {a: {exclusive: false}, b: {exclusive: true}}}", calls("a 0-50, b 10-60"), ["overlap b"]),
        ("{states: {a: {exclusive: true}}}", calls("a 0-50, a 10-60"), ["overlap a"] * 2),
        (GROUP % "exclusive: true", calls("a 0-50, b 10-20, x 30-40"), ["overlap a"]),
        ("{states: {a: {independent_of: b}}}", "b a", ["not-recorded b"]),
        ("{states: {b: {when: 'a.n = 1'}, a: {}}}", having("a b", {"n": 1}, {"a": {"n": 2}}), []),
        ("{states: {a: {when: '1 = 2'}}}", "a", ["guard-failed a"]),
    ],
)
def test_history_and_data(rules, records, expected):
    assert found(load(records, rules)) == expected


BOTH = "{transitions: {a: [G], G: [z]}, states: {G: {all_of: [x, y]}, x: {on_error: a}}}"


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ("a x! x y a x y z", ["illegal-transition y>a"]),
        (calls("a 0-5, y 10-20, x 11-90 error, a 30-40"), ["failed-run x", "illegal-transition y>a"]),
        (calls("a 0-5, x 10-20, z 30-40, z 31-41"), ["missing-prerequisite z"]),
        (calls("a 0-5, x 10-20, y 11-21, x 12-90, z 30-40"), []),
    ],
)
def test_a_join_is_left_when_complete_or_by_a_failed_members_way_out(records, expected):
    assert found(load(records, BOTH)) == expected


@pytest.mark.parametrize(
    ("states", "trail", "sources"),
    [
        ("G: {all_of: [x, y]}, x: {on_error: a}", "a x! y z", "a x y"),
        ("G: {any_of: [x, y, w]}, x: {on_error: a}, y: {on_error: a}", "a y! x! w a", "a y x x"),
        ("G: {all_of: [x, y]}, H: {all_of: [x, w]}", "a x", "a"),
    ],
)
def test_a_step_that_leaves_a_group_has_one_source(states, trail, sources):
    runs = load(trail, f"{{transitions: {{a: [G], G: [z]}}, states: {{{states}}}}}")
    assert runs.steps["from"].to_list() == [None, *sources.split()]


def test_only_the_starts_that_were_excused_are_counted():
    late = [event | {"ts": event["ts"] + 1000} for event in events("b c", "late")]
    [note] = load([*events("b c"), *late], ABC, edge="1m").notes
    assert note.startswith("skipped 1 illegal start")


def test_each_group_has_its_ways_out():
    rules = BOTH.replace("states: {", "states: {F: {any_of: [z]}, ")
    assert found(load("a x! y a x y z", rules)) == []


UNENDED = [
    {"event": f"node.{what}", "node": node} for what, node in [("started", "a"), ("completed", "a"), ("started", "b")]
]
WAYS = """
transitions: {a: [{to: b, on: go}, c, failed], b: [d], c: [d], '*': [{to: stop, on: halt}]}
states: {a: {on_error: mend}}
"""


@pytest.mark.parametrize(
    ("rules", "records", "words"),
    [
        (WAYS, "a d", "allowed after a: b, c, failed, stop"),
        (WAYS, "a! d", "allowed after a: a, mend, b, c, failed, stop"),
        (WAYS, "a! c d", "allowed after a fails: a again, mend, failed, stop"),
        (WAYS, having("a b d", {}, {"event": "x"}), "made on go, and the event was x"),
        (WAYS, having("a stop", {}, {"event": "x"}), "made on halt, and the event was x"),
        (WAYS, "a mend", "only when a fails"),
        (WAYS, "a c b d", "list b after c"),
        (WAYS, "a failed", "it ended in failed"),
        (WAYS, "a!", "a failed, and nothing followed"),
        (ABC, spans("agent m 0-9 error;   model m 1-5; agent m 10-19;   tool a 11-15"), "before any declared step"),
        ("{a: [b], b: [c], c: [d]}", "a", "it never went on to b;"),
        ("{a: [b, x], b: [c], x: [a]}", "a", "it never went on to b;"),
        (ABC, "a b", "it never went on to c;"),
        ("{transitions: {a: [b, c]}, final: c}", "a b", "if a run may end here"),
        ("{a: [b]}", UNENDED, "b began and never ended"),
        ("{transitions: {a: [G]}, states: {G: {all_of: [x, y]}}}", "a x", "y must succeed too"),
        (BOTH, "a x z", "without a successful y |"),
        ("{states: {a: {max_visits: 0}}}", "a", "Forbidden step: a"),
        ("{states: {'a*': {timeout: 1ms}}}", "a1 b", "Timeout: a1 took"),
        ("{transitions: {a: [b], '*': {to: b, max: 0}}}", "b", "the start -> b"),
        (GROUP % "timeout: 1s", "a b x", "Timeout: G took"),
        ("{limits: {steps: 1}}", "a b c", "a run may take 1 step"),
        ("{limits: {retries: 1}}", "a! a! a", "a run may take 1 retry"),
        ("{limits: {steps: 1}}", "a b c", "reached 2 steps"),
        ("{states: {a: {when: 'k < n'}}}", having("a", K1), "no usable n |"),
        ("{states: {a: {when: 'k < 5'}}}", having("a", {"k": "few"}), "`k is null or ...`"),
        ("{states: {a: {by: x}}}", "a", "that the agent records it |"),
        ("{states: {a: {exclusive: true}}}", calls("b 0-90, c 5-10, a 20-30"), "at the same time as b"),
    ],
)
def test_a_finding_names_its_cause(rules, records, words):
    assert words in said(load(records, rules))


def test_an_unfinished_run_points_at_the_state_that_it_stopped_in(folder):
    findings = tracekit.load(events("a b"), folder("r.yaml", "a: [b]\nb: [c]")).findings
    assert findings["rule_line"].to_list() == [2]


def test_a_guard_adds_costs_without_the_error_of_floats():
    guard = tracekit.Guard(tracekit.Rules.load({"limits": {"cost": 0.3}}))
    for cost in (0.1, 0.2):
        with guard.step("a") as step:
            step.cost = cost
    assert not guard.finish()


def test_a_guard_holds_a_legal_first_step_to_its_prerequisites():
    guard = tracekit.Guard(tracekit.Rules.load({"states": {"b": {"requires": "a"}}}))
    with pytest.raises(tracekit.Refused, match="Missing prerequisite"):
        guard.move("b")


def faults(rules):
    return faults_in([load_machine(YAML(typ="safe", pure=True).load(rules))])


def test_a_trap_is_a_loop_if_dead_ends_are_not_checked():
    [fault] = faults("{transitions: {a: [b, x], x: [y], y: [x]}, checks: {dead-end: 'off'}}")
    assert fault.check == "unbounded-loop"


@pytest.mark.parametrize(
    ("rules", "words"),
    [("{a: [b], b: [a, c]}", "give a `max_visits`"), ("{a: [b, failed], failed: [a]}", "give failed `max_retries`")],
)
def test_a_loops_hint_names_a_limit_that_would_bound_it(rules, words):
    assert words in faults(rules)[0].breach.help
