import json

import pytest

from tests.support.cases import SAMPLES, load
from tracekit.rulefiles.locate import bundled

STEPS = [
    {"run_id": "r", "state": "get", "args": {"id": "A", "n": 1}, "result": {"status": "sent"}},
    {"run_id": "r", "state": "get", "args": {"id": "B", "n": 1}, "result": {"status": "new"}},
    {"run_id": "r", "state": "cancel", "args": {"id": "A", "n": 1.0, "command": "x"}},
    {"run_id": "r", "state": "keep", "args": {"id": "B", "why": "x"}},
]


def warnings(cli, *arguments):
    printed = json.loads(cli("lint", *arguments, "--format", "json").stdout)
    return [f"{each['line']} {each['message']}; {each['help']}" for each in printed["gate"]], printed["summary"]


@pytest.mark.parametrize(
    ("rules", "warned"),
    [
        ("states:\n  push: {match: args.comand = 'x'}", "2 No step has `args.comand`; did you mean `args.command`?"),
        (
            "states: {cancel: {when: get.result.staus is null}}",
            "1 No step has `result.staus`; did you mean `result.status`?",
        ),
        ("let:\n  c: args.zzz\nrules: {a: {must: c is null}}", "2 No step has `args.zzz`; check the spelling"),
        (
            "remember:\n  m: {from: get, by: result.zzz}\nrules: {a: {must: length(m) = 0}}",
            "2 No step has `result.zzz`",
        ),
        (
            "rules:\n  a: {for: cancel, must: args.n = 1}\n  b: {for: pay, must: args.zzz = 1}",
            "3 No step was judged by b",
        ),
        ("states: {cancel: {when: args.command = 'x'}, pay: {when: args.zzz = 1}}", None),
        ("rules: {a: {for: cancel, must: 'coalesce(args.zzz, args.n) = 1'}}", None),
    ],
)
def test_a_rule_that_cannot_apply_is_a_warning(cli, folder, rules, warned):
    found, summary = warnings(cli, folder("t.jsonl", STEPS), "--rules", folder("r.yaml", rules))
    assert [each[: len(warned or "")] for each in found] == ([warned] if warned else [])
    assert summary["passed"]


@pytest.mark.parametrize(
    ("rules", "is_noted"),
    [
        ("states: {cancel: {when: get.result.status = 'new'}}", True),
        ("{let: {s: get.result.status}, rules: {a: {for: cancel, must: s = 'new'}}}", True),
        ("states: {keep: {when: get.result.status = 'new'}}", False),
        ("states: {cancel: {when: get.args.id = args.id}}", False),
    ],
)
def test_a_result_about_another_entity_is_noted(rules, is_noted):
    runs = load(STEPS, rules)
    note = "`get.result` may be about another entity at 1 step: the latest get had another `args.id`"
    assert [each.partition(";")[0] for each in runs.notes] == [note] * is_noted
    assert "command" not in str(runs.steps["data"].to_list())


@pytest.mark.parametrize("name", bundled())
def test_bundled_rules_are_quiet_on_their_samples(cli, name):
    found, summary = warnings(cli, SAMPLES / name, "--rules", name)
    assert [each for each in [*found, *summary["notes"]] if "No step has" in each or "entity" in each] == []
