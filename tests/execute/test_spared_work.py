"""`lint` decodes only the results that `error_when` can look at, replays only some runs, and finds the same."""

import json
import random
from unittest.mock import patch

import pytest

from tests.read.test_transcripts import claude, use
from tracekit.api.rules import machines_of
from tracekit.batch import judge
from tracekit.conditions.condition import Condition
from tracekit.execute.decode import projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.facts.query import Computed
from tracekit.read.inputs import Inputs
from tracekit.steps import levels

LINT = OutputNeeds(tokens=False, moves=False, advice=True)
CALLS = [
    ("Bash", {"command": "pytest"}),
    ("Bash", {"command": "pytest | tail"}),
    ("Bash", {"command": "pytest 'unclosed"}),
    ("Bash", {"command": "git commit -m café"}),
    ("Bash", "pytest || true"),
    ("Edit", {"file_path": "src/a.py"}),
    ("Read", {"file_path": "src/a.py", "limit": 1}),
]
RESULTS = ["3 passed", "1 failed", "", None, [{"type": "text", "text": "2 passed"}], [{"type": "image"}]]
ERRORS = [
    "result ~ 'failed'",
    "name = 'Bash' and result not like '%passed%'",
    "name != 'Read' and result is null",
    """args like '%"limit":1%' and result ~ 'passed'""",
    "args like '%src/a.py%' and length(result) < 9",
    "args.command ~ 'tail' and result ~ 'failed'",
    "coalesce(runs('pytest'), true) and result ~ 'failed'",
    "'src/a.py' in changed_after('ls') and result ~ 'image'",
]


def rules_with(error_when, **more):
    return {"trace": {"error_when": error_when}, "states": {"Edit": {"requires": ["Read", "Bash"]} | more}}


def needs_result(rules, needs=LINT):
    return projection_for(machines_of(rules, {}), needs).needs_result


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("Read", "pytest | tail", False),
        ("Bash", "ls", False),
        ("Bash", "pytest", False),
        ("Bash", "pytest | tail", True),
    ],
)
def test_a_coding_agents_result_is_read_where_only_it_tells_the_status(name, command, expected):
    assert needs_result("coding-agent")(name, json.dumps({"command": command}).encode()) is expected


@pytest.mark.parametrize(
    ("rules", "needs"),
    [
        (rules_with("name = 'Bash' and result ~ 'x'", when="Read.result ~ 'x'"), LINT),
        (rules_with("name = 'Bash' and result.code > 0"), LINT),
        (rules_with("name = 'Bash' and code > 0"), LINT),
        ("recommended", LINT),
        ("coding-agent", OutputNeeds(content=True)),
        ("coding-agent", OutputNeeds(errors=True)),
    ],
)
def test_all_results_are_read_if_anything_else_may_look_at_one(rules, needs):
    assert needs_result(rules, needs) is None


@pytest.fixture(scope="module")
def sessions(tmp_path_factory):
    folder, luck = tmp_path_factory.mktemp("sessions"), random.Random(0)
    for number in range(60):
        records = []
        for at, (name, args) in enumerate(luck.choices(CALLS, k=5)):
            asked = use(name, str(at))
            asked["content"][0]["input"] = args
            result = {"type": "tool_result", "tool_use_id": str(at), "content": luck.choice(RESULTS)}
            for second, message in enumerate([asked, {"role": "user", "content": [result]}], 2 * at):
                records.append(claude(second, message, sessionId=str(number)))
        separators = luck.choice([(",", ":"), (", ", ": ")])
        text = "".join(json.dumps(each, separators=separators) + "\n" for each in records)
        (folder / f"{number}.jsonl").write_text(text.replace("/", "\\/") if number % 3 else text)
    return folder


@pytest.mark.parametrize("rules", ["coding-agent", *map(rules_with, ERRORS)], ids=["coding-agent", *ERRORS])
def test_the_statuses_and_findings_are_the_same_without_the_others(rules, sessions):
    assert needs_result(rules) is not None
    spared, whole = (
        check(Inputs.of(sessions), machines_of(rules, {}), needs) for needs in (LINT, OutputNeeds(content=True))
    )
    statuses, expected = (each.main.steps.collect()["status"].to_list() for each in (spared, whole))
    assert {"ok", "error"} == set(expected)
    assert statuses == expected
    assert spared.findings.to_dicts() == whole.findings.to_dicts()


def test_a_rule_that_remembers_is_replayed_only_in_runs_where_its_if_may_hold(sessions):
    def checked():
        with patch.object(judge, "replay", wraps=judge.replay) as replay:
            results = check(Inputs.of(sessions), machines_of("coding-agent", {}), LINT)
        return replay.call_args.args[1]["run"].n_unique(), results.findings.to_dicts(), results.main.judged

    runs, findings, judged = checked()
    with patch("tracekit.checks.registry.may_hold", lambda _: Computed(lambda: True)):
        all_runs, *expected = checked()
    assert [findings, judged] == expected
    assert judged["test-after-shell-edit"] > 0
    assert runs < all_runs


@pytest.mark.parametrize(
    "condition",
    [
        "args not like '%src/a.py%'",
        "args not like '%café%'",
        "args not like '%tail%' and result not like '%failed%'",
        "args like '%limit%' or coalesce(runs('pytest'), true)",
        "name = 'Bash' and args like '%pytest%' and length(args) = 1",
    ],
)
def test_texts_that_lack_a_patterns_words_are_judged_together_and_alike(condition, sessions):
    def findings():
        rules = {"rules": {"plain": {"must": condition}, "narrow": {"if": condition, "must": "name = 'Read'"}}}
        return check(Inputs.of(sessions), machines_of(rules, {}), LINT).findings.to_dicts()

    found = findings()
    with patch.object(Condition, "words_sought", return_value=[]):
        assert found == findings()
    assert {each["rule_name"] for each in found} == {"plain", "narrow"}


def test_a_match_is_tried_once_for_each_distinct_call_whatever_the_levels(sessions):
    rules = {"states": {"test": {"match": "args ~ 'pytest'"}, "commit": {"requires": "test"}}}
    with patch.object(levels, "holds", wraps=levels.holds) as holds:
        results = check(Inputs.of(sessions), machines_of(rules, {}), LINT)
    tools = [each.args[1].filter(each.args[2], role="tool") for each in holds.call_args_list]
    assert sum(map(len, tools)) == 60 * 5
    assert "test" in results.main.steps.collect()["state"]
