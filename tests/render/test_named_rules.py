import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tracekit

RULES = """\
remember:
  orders: {from: get, by: result.id}
  unused: {from: get}
let:
  order: orders[args.id]
rules:
  pending-only:
    for: [cancel, modify]
    if: order is not null
    must: order.status = 'pending'
    message: Order {args.id} is {order.status}
    help: Look at the status first
  looked-up: {for: cancel, requires: get}
"""
ODD = '<b>"x"</b>\x1b[31m\n::error::[a](b)'


def order(run, status, action):
    return [
        {"run_id": run, "state": "get", "args": {"id": run}, "result": {"id": run, "status": status}},
        {"run_id": run, "state": action, "args": {"id": run}},
    ]


@pytest.fixture(autouse=True)
def files(folder):
    folder("tracekit.yaml", RULES)
    folder("t.jsonl", [*order("A", ODD, "cancel"), *order("B", "sent", "modify"), *order("C", "pending", "cancel")])
    folder("good.jsonl", order("C", "pending", "cancel"))


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("lint t.jsonl", "error[pending-only]: Order A is"),
        ("lint t.jsonl", "in 2 of 3 runs"),
        ("lint t.jsonl", "pending-only=3, looked-up=2"),
        ("lint t.jsonl --format json", '"rule_name": "pending-only"'),
        ("lint t.jsonl --format markdown", "**error** pending-only: Order A"),
        ("lint t.jsonl --format junit", '<failure type="pending-only"'),
        ("lint t.jsonl --format github", "title=tracekit pending-only::"),
        ("show t.jsonl --check pending-only --id B", "error[pending-only]: Order B is sent"),
        ("show t.jsonl --check broken-rule --id B", "error[pending-only]"),
        ("show t.jsonl --check pending-onyl", "did you mean `pending-only`?"),
        ("diagram t.jsonl", "! pending-only"),
        ("diff good.jsonl t.jsonl --format json", '"name": "pending-only"'),
        ("explain", "pending-only"),
        ("explain pending-onyl", "did you mean `pending-only`?"),
    ],
)
def test_the_name_works_where_a_checks_does(cli, command, says):
    output = cli(*command.split()).output
    assert says in output
    assert "\x1b" not in output
    assert "\n::error::[" not in output


def test_markup_in_a_name_or_a_value_stays_text(cli, folder):
    cli("report", "t.jsonl", "-o", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "error[pending-only]" in page
    assert '<b>"x"' not in page
    failure = ElementTree.fromstring(cli("lint", "t.jsonl", "--format", "junit").stdout).find(".//failure")
    assert '<b>"x"</b>' in failure.get("message")


def test_sarif_has_an_entry_for_the_rule(cli):
    run = json.loads(cli("lint", "t.jsonl", "--format", "sarif").stdout)["runs"][0]
    assert [(each["ruleId"], each["occurrenceCount"]) for each in run["results"]] == [("pending-only", 2)]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["pending-only"]


@pytest.mark.parametrize(
    ("rate", "status"), [("pending-only: 70%", 0), ("pending-only: 60%", 1), ("looked-up: 90%", 1)]
)
def test_a_rate_is_allowed_by_name(cli, folder, rate, status):
    folder("tracekit.yaml", RULES + f"gate: {{max_rate: {{{rate}}}}}")
    assert cli("lint", "t.jsonl").exit_code == status


def test_a_baseline_knows_the_name_and_state_and_not_the_words(cli, folder):
    for traces, version in (("good.jsonl", 1), ("t.jsonl", 2)):
        cli("lint", traces, "--write-baseline", "b.json")
        assert json.loads(Path("b.json").read_text())["tracekit_baseline"] == version
    for old, new, status in (
        ("Order {", "Not so, {", 0),
        ("= 'pending'", "in ('pending')", 0),
        ("pending-only", "new", 1),
    ):
        folder("tracekit.yaml", RULES.replace(old, new))
        assert cli("lint", "t.jsonl", "--baseline", "b.json").exit_code == status


@pytest.mark.parametrize("options", [[], ["--memory", "1kb"]])
def test_judged_steps_are_counted(cli, options):
    summary = json.loads(cli("lint", "t.jsonl", "--format", "json", *options).stdout)["summary"]
    assert [(each["rule_name"], each["steps"]) for each in summary["judged"]] == [("pending-only", 3), ("looked-up", 2)]


def test_findings_have_the_name():
    assert tracekit.load("t.jsonl").findings["rule_name"].to_list() == ["pending-only"] * 2


def test_explain_shows_the_rule_and_only_the_names_that_it_uses(cli):
    text = cli("explain", "pending-only", "--rules", "tracekit.yaml").stdout
    parts = ["tracekit.yaml:7", "cancel, modify", "order is not null", "orders[args.id]", "result.id", "status first"]
    assert [part for part in parts if part not in text] == []
    assert "unused" not in text
