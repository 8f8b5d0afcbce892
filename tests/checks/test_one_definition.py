"""What a rule is promised by the engines, and what cannot be judged."""

import pytest

import tracekit
from tests.support.cases import calls, events, found, load
from tracekit.batch import judge
from tracekit.conditions import search

MATCH = {"states": {"rm": {"match": "name = 'sh' and args.command ~ 'rm'", "max_visits": 0}}}
SLOW = {"states": {"sh": {"when": "args.command ~ '^(a|aa)+$'"}}}


@pytest.mark.parametrize(
    ("rules", "listed", "expected"),
    [
        (MATCH, "sh 0-5", ["not-recorded sh"]),
        (MATCH, "other 0-5", []),
        ({"rules": {"r": {"if": "args.to is not null", "must": "false"}}}, "sh 0-5", ["not-recorded sh"]),
        (MATCH, """sh 0-5 args='{"path": "rm"}'""", []),
        (MATCH, """sh 0-5 args='{"command": "r'""", ["not-recorded sh"]),
        (MATCH | {"trace": {"ignore": "sh"}}, "sh 0-5, other 10-15", ["not-recorded sh"]),
        (
            {"states": {"sh": {"when": "args.force is null"}}},
            """sh 0-5 args='{"fo'""",
            ["not-recorded sh"],
        ),
    ],
)
def test_arguments_that_were_not_recorded_are_never_passed(rules, listed, expected):
    assert found(load(calls(listed), rules)) == expected


def test_a_pattern_that_backtracks_stops_lint_and_refuses_a_step(monkeypatch):
    monkeypatch.setattr(search, "_SECONDS", 0.01)
    args = {"command": "a" * 80 + "!"}
    with pytest.raises(tracekit.TracekitError, match=r"rules: the pattern .* took over .*; write it without"):
        load([{"state": "sh", "args": args}], SLOW)
    with pytest.raises(tracekit.Refused, match="Not judged: at sh, the pattern"):
        tracekit.Guard(SLOW).move("sh", args)


@pytest.mark.parametrize(
    ("entry", "trail", "expected"),
    [
        ({"requires": {"state": "a", "since": "c"}}, "a b c b a b", ["missing-prerequisite b"]),
        ({"never_after": "a"}, "a! b a b", ["forbidden-after b"]),
        ({"followed_by": "a"}, "b a b a!", ["missing-follow-up b"]),
        ({"max_visits": 1}, "b a b b", ["visit-limit b"]),
    ],
)
def test_a_rule_whose_queries_have_no_columns_gives_the_same_findings(entry, trail, expected, monkeypatch):
    rules = {"states": {"b": entry}}
    by_columns = load(events(trail), rules)
    monkeypatch.setattr(judge, "has_column", lambda query: type(query).__name__ == "Attribute")
    assert load(events(trail), rules).findings.drop("file").equals(by_columns.findings.drop("file"))
    assert found(by_columns) == expected


def test_an_illegal_step_of_a_machine_is_refused_though_it_is_a_listed_tool(tmp_path):
    (tmp_path / "inner.yaml").write_text("draft: [send]")
    guard = tracekit.Guard({"states": {"write": {"tools": ["draft", "send"], "machine": str(tmp_path / "inner.yaml")}}})
    with guard.step("write"), pytest.raises(tracekit.Refused, match="Illegal start: send"), guard.step("send"):
        pass


@pytest.mark.parametrize(
    ("line", "expected"), [("ls", []), ("git push", ["visit-limit"]), ("git 'push", ["not-recorded"])]
)
def test_a_match_never_passes_a_line_that_cannot_be_parsed(line, expected):
    rules = {"states": {"push": {"match": "runs('git push')", "max_visits": 0}}}
    assert load([{"state": "Bash", "args": {"command": line}}], rules).findings["check"].to_list() == expected
    assert [each.check for each in tracekit.Guard(rules).check("Bash", {"command": line})] == expected
