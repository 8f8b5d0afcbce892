"""`remember`, `let` and named rules, in `lint` and in the guard alike."""

import pickle
from contextlib import suppress

import pytest
from ruamel.yaml import YAML

import tracekit
from tests.support.cases import EPOCH, load
from tracekit.checks.soundness import faults_in
from tracekit.conditions import evaluate
from tracekit.live import session
from tracekit.rulefiles.load import load_machine

ORDERS = "remember: {orders: {from: get, by: result.id}}\nlet: {order: 'orders[args.id]'}\n"
PAID = "remember: {paid: {from: pay, value: args.n%s}}\nrules: {r: {for: pay, must: %s}}"


def step(state, at=None, failed=False, result=None, **args):
    return {"state": state, "at": at, "failed": failed, "result": result, "args": args}


def both(text, steps, monkeypatch, shown=("check", "step")):
    """The findings of `lint`, once the guard is seen to agree."""
    rules, events = YAML(typ="safe").load(text), []
    guard = tracekit.Guard(rules, enforce=False)
    for number, each in enumerate(steps):
        time = EPOCH + (each["at"] or number)
        monkeypatch.setattr(session, "time_ns", lambda time=time: time * 10**9)
        with suppress(KeyError), guard.step(each["state"], each["args"]) as running:
            running.result = each["result"]
            if each["failed"]:
                raise KeyError
        events.append(each | {"ts": time, "end": time, "status": "error" if each["failed"] else "ok"})
    found = sorted(load(events, rules).findings.select(shown).rows())
    assert sorted(tuple(getattr(each, name) for name in shown) for each in guard.finish()) == found
    return found


def got(id, status):
    return step("get", result={"id": id, "status": status})


@pytest.mark.parametrize(
    ("text", "steps", "expected"),
    [
        (
            ORDERS + "rules: {r: {for: cancel, must: order.status = 'open'}}",
            [got(7, "shut"), got(8, "open"), step("cancel", id="7"), got(7, "open"), step("cancel", id=7.0)],
            [("broken-rule", 3)],
        ),
        (
            ORDERS + "rules: {r: {for: cancel, must: order.status = 'open'}}",
            [step("cancel", id=1)],
            [("not-recorded", 1)],
        ),
        (ORDERS + "rules: {r: {for: cancel, if: order is not null, must: false}}", [step("cancel", id=1)], []),
        (ORDERS + "rules: {r: {if: args.n > 1, must: true}}", [step("a")], [("not-recorded", 1)]),
        (
            ORDERS + "rules: {r: {for: get, must: length(orders) < 2}}",
            [got(n, "") for n in (1, 1, 2, 3)],
            [("broken-rule", 4)],
        ),
        (
            ORDERS + "rules: {r: {for: a, must: \"'x' in orders[*].status\"}}",
            [got(1, "y"), step("a")],
            [("broken-rule", 2)],
        ),
        (
            ORDERS + "states: {cancel: {when: order.status = 'open'}}",
            [got(1, "x"), step("cancel", id=1)],
            [("guard-failed", 2)],
        ),
        (
            PAID % ("", "sum(paid) + args.n <= 1"),
            [step("pay", n=0.7), step("pay", failed=True, n=0.3), step("pay", n=0.3)],
            [],
        ),
        (
            PAID % ("", "args.n not in paid"),
            [step("pay", n=1), step("pay", n=2), step("pay", n="1.0")],
            [("broken-rule", 3)],
        ),
        (PAID % ("", "sum(paid) < 9"), [step("pay"), step("pay", n=1)], [("not-recorded", 2)]),
        (
            PAID % (", within: 1m", "sum(paid) < 2"),
            [step("pay", 1, n=1), step("pay", 30, n=1), step("pay", 40, n=0), step("pay", 70, n=0)],
            [("broken-rule", 3)],
        ),
        (
            PAID % (", by: [args.a, args.b]", "'paid[args.a][args.b] is null'"),
            [step("pay", a=1, b=1, n=1), step("pay", a=1, b=2, n=1), step("pay", a=2, n=1), step("pay", a=1, b=2, n=1)],
            [("broken-rule", 4)],
        ),
        (
            "states: {b: {requires: {state: a, within: 10s}}}",
            [step("a", 1), step("b", 5), step("b", 20), step("a", 21), step("b", 22)],
            [("missing-prerequisite", 3)],
        ),
        (
            "states: {b: {requires: {state: a, same: args.k, latest: true}}}",
            [step("a", k=1), step("a", failed=True, k=2), step("b", k=1), step("a", failed=True, k=1), step("b", k=1)],
            [("missing-prerequisite", 5)],
        ),
        (
            "rules: {r: {for: [b, c], if: args.n > 1, requires: a}}",
            [step("b", n=1), step("c", n=2), step("d", n=2)],
            [("missing-prerequisite", 2)],
        ),
        ("rules: {r: {if: args.n > 1, max_visits: 1}}", [step("a", n=n) for n in (1, 2, 1, 2)], [("visit-limit", 4)]),
        (
            "rules: {r: {if: result = 'x', max_visits: 0}}",
            [step("a", result=each) for each in "yx"],
            [("visit-limit", 2)],
        ),
        (
            "rules: {r: {if: args.live, once_per: args.k}}",
            [step("a", k=1, live=live) for live in (False, True, False, True)],
            [("duplicate-effect", 4)],
        ),
        (
            "rules: {r: {for: a, if: result = 1, followed_by: b}}",
            [step("a", result=0), step("a", result=1)],
            [("missing-follow-up", 2)],
        ),
        ("rules: {r: {never_after: a}, s: {never_after: a}}", [step("a"), step("b")], [("forbidden-after", 2)] * 2),
        ("rules: {r: {must: false}}\nchecks: {r: 'off'}", [step("a")], []),
        (
            "rules: {r: {for: b, must: seen(args.k)}}",
            [step("a", result={"k": "é1"}), step("b", k="é1"), step("b", k="z")],
            [("not-recorded", 3)],
        ),
        (
            "let: {risky: [a, b]}\nstates: {x: {match: name in risky, max_visits: 0}}",
            [step("c"), step("b")],
            [("visit-limit", 2)],
        ),
    ],
)
def test_a_policy_about_data(text, steps, expected, monkeypatch):
    assert both(text, steps, monkeypatch) == expected


@pytest.mark.parametrize(
    ("rule", "severity", "message"),
    [
        ("must: order.status = 'open'", "error", "Broken rule: cancel with order.status = shut"),
        (
            "must: false, message: '{{{args.id}}} is {order.status} {args.x}', severity: warning",
            "warning",
            "{1} is shut null",
        ),
        ("never_after: get, message: 'Not {args.id + 1}'", "error", "Not 2"),
        ("must: order.total > 1, message: never said", "error", "Not recorded: cancel has no usable order.total"),
    ],
)
def test_a_named_rule_has_its_own_words(rule, severity, message, monkeypatch):
    text, steps = ORDERS + "rules: {mine: {for: cancel, " + rule + "}}", [got(1, "shut"), step("cancel", id=1)]
    assert both(text, steps, monkeypatch, ("rule_name", "severity", "message")) == [("mine", severity, message)]


def test_a_recorded_field_keeps_a_built_in_name():
    assert load(
        [{"state": "a", "assistant": {"next": "x"}}], {"states": {"a": {"when": "assistant.next = 'x'"}}}
    ).findings.is_empty()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (
            "let:\n  a: b + 1\n  b: a\nrules: {r: {must: a}}",
            r"r.yaml:\d: `let` goes round in a circle, (a -> b -> a|b -> a -> b)",
        ),
        ("rules:\n  r: {for: a}", "r.yaml:2: the rule `r` asks for nothing"),
        ("rules: {r: {must: x, message: 'a {b'}}", "a `{` stands alone"),
        ("rules: {r: {mst: x}}", "did you mean `must`"),
        ("rules: {timeout: {must: x}}", "is the name of a check"),
        ("rules: {r: {if: result = 1, exclusive: true}}", "can name only arguments"),
        ("remember: {m: {value: x}}", "add `from: STATE`"),
        ("remember: {m: a}\nstates: {b: {match: length(m) > 0}}", "`m` is from another step"),
        ("let: {args: '1'}", "cannot be a name"),
        ("transitions: {a: [b]}\nrules: {r: {for: c, must: x}}", "`c` is not a state of the table"),
        ("let:\n" + "".join(f"  a{n}: a{n + 1} + a{n + 1}\n" for n in range(60)), "grows too large"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, says, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(tracekit.TracekitError, match=says):
        tracekit.Rules.load(tmp_path / "r.yaml")


@pytest.mark.parametrize(
    ("must", "hint"),
    [
        ("ordr.status = 1", "did you mean `order`"),
        ("arg.id = 1", "did you mean `args`"),
        ("user.txt = 1", "did you mean `user.text`"),
        ("carts[args.id] = 1", "define it in `remember`"),
        ("`ordr`.status = amount and user.tier = 1 and all(x for x in order.items)", None),
    ],
)
def test_check_finds_an_unknown_name(must, hint):
    rules = YAML(typ="safe").load(ORDERS) | {"rules": {"r": {"must": must}}}
    assert [each.breach.help[: len(hint or "")] for each in faults_in([load_machine(rules)])] == [hint] * bool(hint)


def test_nested_loops_stop_at_a_limit(monkeypatch):
    monkeypatch.setattr(evaluate, "MOST_ELEMENTS", 1000)
    rules = {"rules": {"r": {"must": "all(a + b >= 0 for a in args.l for b in args.l)"}}}
    with pytest.raises(tracekit.TracekitError, match="more than 1,000 elements for one step; use `in`"):
        load([{"state": "a", "args": {"l": list(range(50))}}], rules)


def test_rules_reach_another_process_with_their_names():
    machine = load_machine("tau-retail")
    copied = pickle.loads(pickle.dumps(machine))
    assert [each.names for each in copied.conditions] == [each.names for each in machine.conditions]
