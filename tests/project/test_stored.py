"""A file of each released format opens, whole. The files in stored/ are never edited or made again."""

import json
import shutil
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import SAMPLES, found, trail

STORED = Path(__file__).parents[1] / "stored"
IN_THE_BAD_RUN = [
    "forbidden-tool write",
    "guard-failed ship",
    "illegal-start save",
    "missing-field plan",
    "missing-prerequisite write",
    "over-budget plan",
    "retry-limit test",
    "timeout test",
    "unknown-state delete",
    "unknown-state nap",
    "wrong-actor review",
    "wrong-actor ship",
]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


@pytest.mark.parametrize("traces", ["events.jsonl", "converted-1.parquet", "converted-1.csv", "converted-1.jsonl"])
def test_rules_and_converted_tables(traces):
    runs = tracekit.load(traces, "rules-1.yaml")
    assert trail(runs["good"]) == "plan read write test lint review ship"
    assert sorted(found(runs)) == sorted(found(runs["bad"])) == IN_THE_BAD_RUN
    assert runs.runs.select("steps", "retries", "tokens", "cost").rows() == [(7, 0, 10, 0.5), (10, 2, 2000, 0.5)]


def test_a_baseline(cli):
    done = cli("lint", "events.jsonl", "--rules", "rules-1.yaml", "--baseline", "baseline-1.json", "--format", "json")
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["summary"]["accepted"], printed["stale_baseline"]) == (0, 12, [])


def test_a_guards_record():
    runs = tracekit.load("record-1.jsonl", "record-rules.json")
    assert (trail(runs["whole"]), found(runs)) == ("find pay pay close", ["unfinished-run pay"])
    assert "skipped 1 step that a guard refused" in runs.notes
    assert tracekit.Guard.resume("record-rules.json", "record-1.jsonl", run="crashed").unsettled == ["pay"]


@pytest.mark.parametrize("traces", ["received-1.otlp", "exported-1.jsonl"])
def test_what_the_receiver_and_the_exporter_wrote(traces):
    assert found(tracekit.load(traces, "loan")) == ["illegal-transition pull_credit>run_risk_rules"]


def test_the_bundled_coding_agent_words_its_findings_as_a_copy_of_the_released_file_does():
    copy, bundled = (
        tracekit.load(SAMPLES / "coding-agent", rules).findings.select("check", "state", "rule", "message").rows()
        for rules in ("coding-agent-1.yaml", "coding-agent")
    )
    assert len(copy) == 2
    assert bundled == copy


def test_a_baseline_with_named_rules():
    rules = {
        "states": {"ship": {"when": "args.size <= 10"}},
        "rules": {"small": {"for": "ship", "must": "args.size < 11"}},
    }
    findings = tracekit.load("events.jsonl", rules, baseline="baseline-2.json").findings.filter(state="ship")
    assert set(findings.select("rule_name", "accepted").rows()) == {(None, "baseline"), ("small", "baseline")}


def test_a_store():
    rules = {"states": {"pay": {"once_per": "args.order"}}}
    assert trail(tracekit.load("store-1.db", rules)) == "pay pay"
    guard = tracekit.Guard(rules, run="r", store="store-1.db")
    assert guard.running == ["second"]
    assert [bool(guard.check("pay", {"order": order})) for order in (1, 2, 3)] == [True, True, False]


@pytest.mark.parametrize("traces", ["record-1-messages.jsonl", "converted-1-messages.parquet"])
def test_named_rules_and_what_was_said(traces):
    findings = tracekit.load(traces, "rules-1-named.yaml").findings
    assert sorted(findings.select("rule_name", "step").rows()) == [("agreed", 4), ("within-limit", 4)]


@pytest.mark.parametrize(("session", "is_refused"), [("s", False), ("another", True)])
def test_a_hooks_store_remembers_the_test_before_a_commit(cli, session, is_refused):
    call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "git commit"}}
    event = json.dumps(call | {"session_id": session})
    done = cli("hook", "claude-code", "--rules", "coding-agent", "--store", "store-1-hook.db", stdin=event)
    assert (done.exit_code, '"deny"' in done.stdout) == (0, is_refused)
