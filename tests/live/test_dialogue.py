"""What a guard is told of the conversation, and asking it about a call."""

import pytest

import tracekit

RULES = {
    "rules": {
        "confirmed": {"for": "pay", "must": "user.text = 'yes'"},
        "quiet": {"must": "assistant.text = ''", "severity": "warning"},
        "known": {"for": "pay", "must": "seen(args.to) and any(args.to in text for text in assistant.texts)"},
        "told": {"for": "pay", "must": "assistant.next like 'Paid%'"},
    }
}


def names(findings):
    return [(each.check, each.rule_name) for each in findings]


def ready(**options):
    guard = tracekit.Guard(RULES, run="r", **options)
    for role, text in [("system", "Accounts: A-1"), ("user", "pay it"), ("assistant", "To A-1?"), ("user", "yes")]:
        guard.message(role, text)
    return guard


def test_check_gives_the_verdict_and_changes_nothing(tmp_path):
    guard = ready(record=tmp_path / "r.jsonl")
    before = (tmp_path / "r.jsonl").read_text()
    assert guard.check("pay", {"to": "A-1"}) == []
    guard.message("assistant", "Paying B-2")
    assert names(guard.check("pay", {"to": "B-2"})) == [("broken-rule", "known"), ("broken-rule", "quiet")]
    assert (guard.finish(), (tmp_path / "r.jsonl").read_text().count("\n") - before.count("\n")) == ([], 2)


def test_a_guard_that_was_told_nothing_passes_nothing():
    assert {each.check for each in tracekit.Guard(RULES).check("pay", {"to": "A-1"})} == {"not-recorded"}


@pytest.mark.parametrize(("said", "expected"), [("Paid.", []), ("Bye", ["broken-rule"]), (None, ["not-recorded"])])
def test_the_next_reply_is_judged_when_it_is_known_also_after_a_resume(said, expected, tmp_path):
    with ready(record=tmp_path / "r.jsonl").step("pay", {"to": "A-1"}):
        pass
    guard = tracekit.Guard.resume(RULES, tmp_path / "r.jsonl", run="r")
    assert guard.findings == []
    guard.message("assistant", said)
    assert [each.check for each in guard.finish()] == expected
    assert tracekit.load(tmp_path / "r.jsonl", RULES).findings["check"].to_list() == expected


def test_a_refusal_names_the_rule():
    guard = ready()
    guard.message("user", "no")
    with pytest.raises(tracekit.Refused, match=r"user\.text = no") as refusal:
        guard.move("pay", {"to": "A-1"})
    assert str(refusal.value.finding).startswith("error[confirmed]: ")


def test_messages_are_recorded_only_if_a_rule_reads_them(tmp_path):
    guard = tracekit.Guard({"a": ["b"]}, record=tmp_path / "r.jsonl")
    guard.message("user", "private")
    guard.finish()
    assert "private" not in (tmp_path / "r.jsonl").read_text()


@pytest.mark.parametrize(
    ("role", "text", "says"), [("usr", "x", "did you mean `user`"), ("user", [], "a message is text")]
)
def test_what_is_no_message_is_refused(role, text, says):
    with pytest.raises(tracekit.TracekitError, match=says):
        tracekit.Guard(RULES).message(role, text)
