"""`lint` leaves out a transcript's model calls where nothing needs them, and finds the same."""

import json

import pytest

from tests.support.cases import PUBLIC, RECORDINGS, ROOT, needs_public
from tracekit.api.rules import machines_of
from tracekit.execute.decode import projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.read.inputs import Inputs

PLAIN = {"states": {"pay": {"requires": "check"}}}
STRICT = {"states": {"Bash": {"requires": "never", "once_per": "args"}, "bash": {"requires": "never"}, "never": {}}}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("coding-agent", False),
        (PLAIN, False),
        ({"states": {"pay": {"when": "args.amount < 5 and check.result.ok"}, "check": {}}}, False),
        ("recommended", True),
        ("agent-loop", True),
        ("tau-retail", True),
        (PLAIN | {"limits": {"tokens": 5}}, True),
        (PLAIN | {"limits": {"cost": 5}}, True),
        (PLAIN | {"trace": {"level": "spans"}}, True),
        (PLAIN | {"trace": {"rename": {"chat": "check"}}}, True),
        ({"states": {"ch*": {}}}, True),
        ({"states": {"think": {"match": "name ~ '^c'"}}}, True),
        ({"states": {"pay": {"when": "user.text ~ 'yes'"}}}, True),
    ],
)
def test_model_calls_are_read_if_a_rule_may_need_them(rules, expected):
    machines = machines_of(rules, {})
    assert projection_for(machines, OutputNeeds(tokens=False)).model_calls is expected
    assert projection_for(machines, OutputNeeds()).model_calls


@pytest.mark.parametrize("rules", ["coding-agent", STRICT], ids=["coding-agent", "strict"])
@pytest.mark.parametrize(
    "traces",
    [
        [ROOT / "sample_traces" / "tau-retail", ROOT / "sample_traces" / "coding-agent", RECORDINGS / "hooks"],
        pytest.param([PUBLIC / name for name in ("claude-code", "codex", "pi", "swe-agent")], marks=needs_public),
    ],
    ids=["own", "public"],
)
def test_the_findings_are_the_same_without_them(traces, rules):
    with_them, without = (
        check(Inputs.of(traces), machines_of(rules, {}), OutputNeeds(tokens=tokens)) for tokens in (True, False)
    )
    assert with_them.summary["runs"] > 2
    assert without.findings.to_dicts() == with_them.findings.to_dicts()
    assert (without.summary, without.reading_notes) == (with_them.summary, with_them.reading_notes)


@pytest.mark.parametrize("message", [None, 7, [], {"content": [7, [], {"type": 7}]}, {"content": {"type": "text"}}])
def test_an_odd_message_is_counted_alike(message, tmp_path):
    call = {"content": [{"type": "tool_use", "id": "1", "name": "pay", "input": {}}]}
    result = {"content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}
    lines = [("assistant", call), ("user", result), ("assistant", message), ("user", message)]
    path = tmp_path / "log.jsonl"
    record = {"sessionId": "s", "parentUuid": None}
    path.write_text("\n".join(json.dumps(record | {"type": kind, "message": each}) for kind, each in lines))
    with_them, without = (
        check(Inputs.of(path), machines_of(PLAIN, {}), OutputNeeds(tokens=tokens)).findings for tokens in (True, False)
    )
    assert "missing-prerequisite" in without["check"]
    assert without.to_dicts() == with_them.to_dicts()
