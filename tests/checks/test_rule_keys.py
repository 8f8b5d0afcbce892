import pytest

import tracekit
from tests.support.cases import RECORDINGS, calls, events, found, load, spans

CHECKS = """
transitions: {write: [Checks], Checks: [merge], '*': [stop]}
states: {Checks: {all_of: [test, lint]}, test: {on_error: write}}
"""
RESEARCH = "{transitions: {R: [plan], plan: [R, pay]}, states: {R: {any_of: ['search*', read], %s}}}"


def having(trail, *data):
    """The trail's events, each with the fields at its place in `data`."""
    return [event | (data[index] if index < len(data) else {}) for index, event in enumerate(events(trail))]


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        (CHECKS, "write lint test merge", []),
        (CHECKS, "write test! test test! lint merge", []),
        (CHECKS, "write lint merge", ["missing-prerequisite merge"]),
        (CHECKS, "write test! lint write test lint merge", []),
        (CHECKS, "write test lint write test lint merge", ["illegal-transition lint>write"]),
        (CHECKS, "write lint test! write test merge", ["missing-prerequisite merge"]),
        (CHECKS, "write lint stop", []),
        (CHECKS, calls("write 0-5, lint 10-20, test 11-90, merge 30-40"), ["missing-prerequisite merge"]),
        (CHECKS, calls("write 0-5, lint 10-20, test 11-90, merge 95-99"), []),
        ("{transitions: {a: [G]}, states: {G: {all_of: [x, H]}, H: {any_of: [y, z]}}}", "a z x", []),
        ("{transitions: {a: [G]}, states: {G: {all_of: [x, H]}, H: {all_of: [y, z]}}}", "a z x", ["unfinished-run x"]),
        (RESEARCH % "max_visits: 1", "read search1 read! search2 plan pay", []),
        (RESEARCH % "max_visits: 1", "read plan search1 read plan pay", ["visit-limit search1"]),
        (RESEARCH % "timeout: 2s", "read read plan read read read read plan pay", ["timeout read"]),
        (RESEARCH % "max_retries: 1", "read! read plan read! read search! search plan pay", ["retry-limit search"]),
        (RESEARCH % "by: scout", having("read read plan pay", {"actor": "x"}, {"actor": "x"}), ["wrong-actor read"]),
        (RESEARCH % "never_after: plan", "read plan read read plan pay", ["forbidden-after read"]),
        (
            "{transitions: {a: [{to: G, max: 1}], G: [b]}, states: {G: {all_of: [x, y]}}}",
            calls("a 0-5, x 10-20, y 11-21, b 30-40"),
            [],
        ),
    ],
)
def test_groups(rules, records, expected):
    assert found(load(records, rules)) == expected


SINCE = "{states: {commit: {requires: {state: test, since: edit}}}}"
SAME = "{states: {edit: {requires: {state: read, same: file}}}}"


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        ("{states: {c: {requires: [a, b]}}}", "c b c a c", ["missing-prerequisite c"] * 2),
        ("{states: {c: {requires: [[a, b]]}}}", "a! a? x c b c", ["missing-prerequisite c"]),
        ("{states: {a: {requires: a}}}", "a a", ["missing-prerequisite a"]),
        ("{states: {c: {requires: a}}}", [*events("a", "one"), *events("c", "two")], ["missing-prerequisite c"]),
        (SINCE, "edit test edit! commit commit", []),
        (SINCE, "test edit commit", ["missing-prerequisite commit"]),
        (SINCE, calls("edit 0-50, test 10-60, commit 70-80"), ["missing-prerequisite commit"]),
        (SAME, having("read edit edit", {"file": 7}, {"file": "7"}, {"file": 8}), ["missing-prerequisite edit"]),
        (SAME, having("read edit edit", {"file": 7}), ["not-recorded edit"]),
        (SAME, "edit", ["missing-prerequisite edit"]),
        ("{transitions: {a: [b], b: [c]}, states: {c: {requires: b}}}", "a b! c", ["ignored-failure b>c"]),
        (
            "{transitions: {a: [b], b: [c]}, states: {c: {requires: b}}, checks: {illegal-transition: off}}",
            "a c",
            ["missing-prerequisite c"],
        ),
        ("{states: {a: {followed_by: b}}}", "a b a b!", ["missing-follow-up a"]),
        ("{states: {a: {followed_by: b}}}", calls("a 0-50, b 10-60"), ["missing-follow-up a"]),
        (
            "{states: {a: {followed_by: {state: b, same: k}}}}",
            having("a a b", {"k": 1}, {"k": 2}, {"k": 2}),
            ["missing-follow-up a"],
        ),
        ("{states: {a: {never_after: b}}}", "a b! a b a", ["forbidden-after a"]),
        ("{states: {a: {never_after: b}}}", calls("b 0-50, a 10-60"), []),
        ("{states: {'p*': {once_per: k}}}", having("p1 p2 p1! p1", *[{"k": 1}] * 4), ["duplicate-effect p1"]),
        ("{states: {p: {once_per: k}}}", "p p", ["not-recorded p"]),
        ("{states: {a: {exclusive: true}}}", calls("b 0-90, c 5-10, a 20-30, a 95-99"), ["overlap a"]),
        ("{states: {a: {exclusive: true}}}", calls("a 0-90, b 80-99"), ["overlap a"]),
        (
            "{states: {a: {exclusive: true}, d: {}}}",
            spans("agent m 0-99;   tool d 0-90;     tool a 10-50;       tool x 20-30"),
            [],
        ),
    ],
)
def test_history(rules, records, expected):
    assert found(load(records, rules)) == expected


TERMS = "{transitions: {a: [{to: b, on: ok, by: boss}, {to: b, when: 'n < 5'}, {to: c, on: nope}]}}"


@pytest.mark.parametrize(
    ("rules", "records", "expected"),
    [
        (TERMS, having("a b", {"n": 9}, {"event": "ok", "actor": "boss"}), []),
        (TERMS, having("a b", {"n": 1}), []),
        (TERMS, having("a b", {"n": 9}, {"event": "other"}), ["guard-failed b"]),
        (TERMS, having("a c", {}, {"event": "ok"}), ["illegal-transition a>c"]),
        (TERMS, "a c", ["not-recorded c"]),
        ("{transitions: {a: [b], '*': {to: x, by: 'admin*'}}}", having("a x", {}, {"actor": "bot"}), ["wrong-actor x"]),
        ("{states: {b: {when: 'n = 2'}}, trace: {ignore: log}}", having("a log b", {"n": 1}, {"n": 2}), []),
        ("{states: {b: {when: 'a.n = 1'}, a: {}}}", having("a a! x b", {"n": 1}, {"n": 2}, {"n": 3}), []),
        ("{states: {b: {when: \"tier = 'gold'\"}}}", spans("agent m 0-99 tier=tin;   tool b 5-9"), ["guard-failed b"]),
        ("{states: {r: {independent_of: i}}}", having("r i", {"actor": "x"}, {"actor": "x"}), ["wrong-actor r"]),
        ("{states: {r: {independent_of: i}}}", having("i r", {"actor": "x"}, {"actor": "y"}), []),
        ("{states: {r: {independent_of: i}}}", having("i r", {}, {"actor": "y"}), ["not-recorded i"]),
        (
            "{states: {a: {fields: [n, ok, why]}}}",
            having("a a", {"n": 0, "ok": False, "why": "x"}, {"n": 0, "ok": True, "why": " "}),
            ["missing-field a"],
        ),
        (
            "{states: {d: {tools: 'read*'}}}",
            spans("agent m 0-99;   tool d 0-90;     tool read1 1-5;     tool w 6-9;     tool w 10-15"),
            ["forbidden-tool d"] * 2,
        ),
        ("{states: {a: {timeout: 1s}}}", "a b a", []),
        ("{states: {a: {timeout: 1s}}}", [{"state": "a"}, {"state": "a"}], ["not-recorded a"]),
        ("{states: {a: {max_visits: 2}}}", "a! a a a a", ["visit-limit a"]),
        ("{limits: {retries: 1, duration: 3s}}", "a! a b! b c", ["over-budget b"] * 2),
        ("{limits: {steps: 2, tokens: 10}}", having("a b", {"tokens": 5}, {"tokens": 5}), []),
        ("{limits: {tokens: 10}}", spans("agent m 0-99;   tool a 0-5;   model m 10-20 in=11"), ["over-budget a"]),
        (
            "{limits: {cost: 0.01}}",
            spans("agent m 0-99;   model gpt-4o 0-5 in=100000;   tool a 10-20"),
            ["over-budget a"],
        ),
        (
            "{limits: {cost: 5}}",
            spans("agent m 0-99;   model gpt-4o 0-5 in=1;   model homemade 6-9 in=1;   tool a 10-20"),
            ["not-recorded a"],
        ),
    ],
)
def test_terms_data_and_budgets(rules, records, expected):
    assert found(load(records, rules)) == expected


def test_the_users_latest_message_comes_from_what_the_model_was_sent():
    said = """gen_ai.input.messages='[{"role": "user", "parts": [{"type": "text", "content": "%s"}]}]'"""
    tree = (
        f"agent m 0-99;   model m 0-5 {said % 'Why?'};   tool a 10-20;   model m 30-35 {said % 'Yes.'};   tool a 40-50"
    )
    runs = load(spans(tree), {"states": {"a": {"when": "user.text ilike 'yes%'"}}})
    assert runs.findings.select("step", "message").rows() == [(1, "Condition not met: a with user.text = Why?")]


def test_only_the_values_that_rules_name_are_kept():
    runs = load(
        calls("""a 0-5 args='{"amount": 5; "card": "secret"}'""".replace("; ", ",")),
        "{states: {a: {when: 'args.amount < 9'}}}",
    )
    assert runs.steps["data"].to_list() == ['{"args.amount":"5"}']


def test_a_nested_machine_checks_events_and_spans(folder):
    folder("rules/inner.yaml", "{Plan: [Critique]}")
    folder("rules/outer.yaml", "extends: ticket-to-pr\nstates: {Analyzing: {machine: inner.yaml}}")
    assert found(tracekit.load(RECORDINGS / "langgraph-subgraph.jsonl", "rules/outer.yaml")) == []
    folder("rules/small.yaml", "transitions: {a: [b]}\nstates: {a: {machine: inner.yaml}}")
    findings = tracekit.load(events("a Critique b"), "rules/small.yaml").findings
    assert findings.select("step", "message").rows() == [(1, "Illegal start: Critique (inside a)")]


def test_extends_joins_mappings_and_replaces_lists(folder):
    folder("base.yaml", "a: [b]\nb: [c]")
    rules = tracekit.Rules.load(folder("more.yaml", "extends: base.yaml\ntransitions: {b: [d]}"))
    assert [rules.can_move(*move) for move in ((None, "a"), ("a", "b"), ("b", "c"), ("b", "d"))] == [
        True,
        True,
        False,
        True,
    ]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("extends: r.yaml", "r.yaml:1: the rule files go round in a circle"),
        ("states:\n  a: {machine: r.yaml}", "r.yaml:2: the rule files go round in a circle"),
        ("extends: nowhere.yaml", "r.yaml:1: no such rule file as nowhere.yaml"),
        ("states: {G: {any_of: H}, H: {any_of: G}}", "inside itself"),
        ("states: {a: {match: 'b.result.x = 1'}}", "only `when` and named rules can see"),
        ("transitions: {a: b}\nstates: {b: {when: 'aa.result.x = 1'}}", "`aa` is not a state"),
        ("states: {a: {requires: {same: x}}}", "names no state"),
        (BOMB, "nested aliases"),
        ("#" * 2**21, "at most 1 MiB"),
    ],
    ids=range(9),
)
def test_bad_rules_are_refused(folder, content, says):
    with pytest.raises(tracekit.TracekitError, match=says):
        tracekit.Rules.load(folder("r.yaml", content))
