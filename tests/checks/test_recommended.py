"""The checks that need no rules give the same findings in a transcript, in spans and in the guard."""

import json

import pytest

import tracekit
from tests.support.cases import PUBLIC, calls, events, found, load, needs_public, spans

REFUND = {
    "type": "object",
    "required": ["amount"],
    "properties": {"amount": {"type": "number"}, "note": {"type": "string"}},
}


def turns(script):
    """`user TEXT`, `say TEXT` and `NAME JSON -> RESULT`, apart by `; `. A result that begins with ! is a failure."""
    for line in script.split("; "):
        name, _, rest = line.partition(" ")
        args, arrow, result = rest.partition(" -> ")
        yield name, rest if name in ("user", "say") else json.loads(args), result if arrow else None


def linted(script, rules="recommended"):
    messages = []
    for at, (name, given, result) in enumerate(turns(script)):
        if name in ("user", "say"):
            messages.append({"role": "user" if name == "user" else "assistant", "content": given})
            continue
        messages.append(
            {"role": "assistant", "content": [{"type": "tool_use", "id": str(at), "name": name, "input": given}]}
        )
        if result is not None:
            block = {"type": "tool_result", "tool_use_id": str(at), "content": result, "is_error": result[0] == "!"}
            messages.append({"role": "user", "content": [block]})
    return load([{"messages": messages}], rules)


def guarded(script, rules="recommended", **options):
    guard = tracekit.Guard(rules, **options)
    for name, given, result in turns(script):
        if name in ("user", "say"):
            guard.message("user" if name == "user" else "assistant", given)
            continue
        step = guard.step(name, given).__enter__()
        if result is not None:
            step.result = result
            step.__exit__(ValueError if result[0] == "!" else None)
    return guard


def both(script, rules="recommended"):
    live = [f"{each.check} {each.state}" for each in guarded(script, rules, enforce=False).finish()]
    assert found(linted(script, rules)) == live
    return live


def repeated(script, times):
    return "; ".join([script] * times)


A, B = 'a {"q": 1} -> none', "b {} -> ok"


@pytest.mark.parametrize(
    ("script", "findings"),
    [
        (repeated(A, 2), []),
        (repeated(A, 3), ["no-progress a"]),
        (repeated(A, 40), ["no-progress a"]),
        (repeated("a {} -> !down", 3), ["no-progress a"]),
        (f"{repeated(A, 3)}; {B}; {repeated(A, 3)}", ["no-progress a"] * 2),
        (repeated(f"{A}; {B}", 7), ["no-progress b"]),
        (repeated(f"{A}; {A}; {B}", 3), ["no-progress b"]),
        (repeated(f"{A}; {B}; {A}; c {{}} -> ok", 3), ["no-progress c"]),
        (repeated(f"{A}; {B}; c {{}} -> ok; d {{}} -> ok; e {{}} -> ok", 3), []),
        (repeated(f"{A}; say still nothing", 3), ["no-progress a"]),
        (repeated(f"{A}; user again", 5), []),
        ("a {} -> 1; a {} -> 2; a {} -> 3", []),
        ('a {"q": 1} -> x; a {"q": 2} -> x; a {"q": 3} -> x', []),
        ('a {"p": 1, "q": 2} -> x; a {"q": 2, "p": 1} -> x; a {"p": 1.0, "q": 2} -> x', ["no-progress a"]),
        (f"{B}; pay {{}}; say paid", ["lost-result pay"]),
        (f"{B}; pay {{}}", []),
        ('get {"order_id": "#W4410"} -> card_9921; pay {"card_id": "card_9921"} -> ok', []),
        ('pay {"card_id": "card_1234"} -> card_1234; pay {"card_id": "card_1234"} -> ok', ["invented-id pay"]),
        ('get {} -> !no card_1234; pay {"cardId": "card_1234"} -> ok', ["invented-id pay"]),
        ('pay {"items": [{"id": 123456}]} -> ok', ["invented-id pay"]),
        ('pay {"order": "W9999"} -> ok', ["invented-id pay"]),
        ('user it is 950-2127; pay {"order_id": "#W9502127"} -> ok', []),
        ('pay {"paid": "2026", "format": "ISO8601", "id": "main", "valid": 12345} -> ok', []),
    ],
)
def test_lint_and_the_guard_agree(script, findings):
    assert both(f"user cancel w4410; {script}") == findings


@pytest.mark.parametrize(
    ("states", "script", "findings"),
    [
        ({"a": {"max_repeats": 5}}, repeated(A, 5), []),
        ({"a": {"max_repeats": 5}}, repeated(A, 6), ["no-progress a"]),
        ({"a": {"max_repeats": 1}}, repeated(A, 2), ["no-progress a"]),
        ({"a": {"checks": {"no-progress": "off"}}}, repeated(f"{A}; {B}", 4), []),
        ({"a": {"checks": {"no-progress": "off"}}}, f"{A}; {repeated(B, 3)}", ["no-progress b"]),
        ({"p*": {"checks": {"lost-result": "off"}}}, f"{B}; pay {{}}; say paid", []),
        ({"pay": {"new_ids": "args.key_id"}}, 'pay {"key_id": "k-1234"} -> ok', []),
    ],
)
def test_a_check_is_tuned_for_a_state(states, script, findings):
    assert both(f"user go; {script}", {"extends": "recommended", "states": states}) == findings


def test_a_check_is_off_unless_it_is_asked_for():
    script = f"user go; {repeated(A, 3)}; {repeated(B, 3)}"
    assert both(script, {"states": {"a": {}}}) == []
    assert both(script, {"states": {"a": {"checks": {"no-progress": "warning"}}}}) == ["no-progress a"]
    with pytest.raises(tracekit.TracekitError, match="`visit-limit` cannot be set for one state"):
        tracekit.Guard({"states": {"a": {"checks": {"visit-limit": "off"}}}})


def test_a_guard_stops_a_loop_until_something_changes():
    guard = guarded(repeated(A, 3))
    with pytest.raises(tracekit.Refused, match="try another way"):
        guard.step("a", {"q": 1}).__enter__()
    assert guard.check("a", {"q": 2}) == []
    guard.message("user", "try again")
    assert guard.check("a", {"q": 1}) == []


def test_a_guard_is_told_of_a_limit_and_its_record_keeps_it(tmp_path):
    findings = guarded(A, record=tmp_path / "r.jsonl").finish(limit="steps")
    assert [each.message for each in findings] == ["Cut off: the run ended on its limit of steps"]
    assert found(tracekit.load(tmp_path / "r.jsonl", "recommended")) == ["cut-off"]


def test_calls_are_judged_inside_the_steps_of_another_level():
    tools = "".join(f"\n    tool a {at}-{at + 5} args={{}} result=none" for at in (10, 20, 30))
    rules = {"extends": "recommended", "transitions": {"main": ["sub"]}, "trace": {"level": "agents"}}
    runs = load(spans(f"span root 0-99\n  agent main 0-5\n  agent sub 6-50{tools}"), rules)
    assert runs.findings.select("check", "state", "step").rows() == [("no-progress", "a", 2)]


def test_what_is_not_recorded_is_no_loop_and_a_note_says_so(cli, folder):
    assert found(load(calls("a 0-1, a 2-3, a 4-5, a 6-7"), "recommended")) == []
    done = cli("lint", folder("t.jsonl", events("a a a a")), "--rules", "recommended")
    assert "no-progress did not run: the traces do not record the calls' arguments and results" in done.stderr


@pytest.mark.parametrize(
    ("schema", "call", "findings"),
    [
        (REFUND, 'refund {"amount": 4}', []),
        (REFUND, 'refund {"amount": 4, "note": null}', []),
        (REFUND, 'refund {"amount": "all"}', ["invalid-arguments refund"]),
        (REFUND, "refund {}", ["invalid-arguments refund"]),
        ({"type": "OBJECT", "required": ["n"]}, "refund {}", ["invalid-arguments refund"]),
        (REFUND, "undo {}", ["unknown-tool undo"]),
        ({"properties": {"n": {"type": "NUMBER"}, "x": {"type": "any"}}}, 'refund {"n": 1, "x": 2}', []),
        ({"properties": {"n": {"pattern": r"^\p{L}+$"}}}, 'refund {"n": "é1"}', ["invalid-arguments refund"]),
        ({"properties": {"n": {"$ref": "other.json"}}}, 'refund {"n": 1}', ["not-recorded refund"]),
    ],
)
def test_calls_are_held_to_a_file_of_tools(tmp_path, schema, call, findings):
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "refund", "input_schema": schema}]))
    (rules := tmp_path / "rules.yaml").write_text("extends: recommended\ntrace: {tools: tools.json}")
    assert both(f"user go; {call} -> ok", rules) == findings


def test_a_file_of_tools_must_define_some(tmp_path):
    (tmp_path / "tools.json").write_text("{}")
    with pytest.raises(tracekit.TracekitError, match="defines no tool"):
        tracekit.Guard({"trace": {"tools": str(tmp_path / "tools.json")}})


@needs_public
def test_on_real_runs():
    findings = tracekit.load(PUBLIC / "tau-runs", "recommended").findings
    runs = dict(findings.select("check", "run").unique()["check"].value_counts().rows())
    assert runs == {"no-progress": 18, "cut-off": 6, "invented-id": 5}


@pytest.mark.parametrize(("said", "findings"), [("refund W4410", []), ("refund it", ["invented-id pay"])])
def test_messages_that_were_spared_are_read_when_they_matter(monkeypatch, said, findings):
    monkeypatch.setattr("tracekit.steps.spans.describe.looks_doubtful", lambda _: False)
    sent = json.dumps([{"role": "user", "content": said}])
    model, tool = f"model m 0-5 'gen_ai.input.messages={sent}'", """tool pay 6-9 'args={"order": "W4410"}'"""
    assert found(load(spans(f"agent main 0-10\n  {model}\n  {tool}"), "recommended")) == findings
