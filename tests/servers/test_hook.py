import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import tracekit
from tests.support.hooks import SHAPES, Session
from tracekit.api.rules import machine_of
from tracekit.checks.registry import rules_of
from tracekit.servers.hooks.agents import AGENTS
from tracekit.store import Store

every_agent = pytest.mark.parametrize("agent", SHAPES)
ONCE = "states: {pay: {once_per: args.order}}"
OWES = "states: {change: {followed_by: check}}"
ASKS = "rules: {small: {for: pay, must: args.sum < 10, ask: true}, euro: {for: pay, must: args.in = 'EUR'}}"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def session(cli, folder):
    def start(agent, rules=None, *options):
        return Session(cli, agent, folder("rules.yaml", rules) if rules else "coding-agent", *options)

    return start


def store():
    [path] = (Path.home() / ".tracekit").glob("*.db")
    return path


def lines(path=None):
    return [json.loads(line) for line in b"".join(Store(path or store()).all_lines()).splitlines()]


def linted(rules):
    return tracekit.load(store(), rules=rules).findings["check"].to_list()


def test_the_command_offers_every_agent(cli):
    assert list(AGENTS) == list(SHAPES)
    assert all(name in cli("hook", "nobody", "--install").stderr for name in AGENTS)


@every_agent
def test_a_commit_needs_a_test_after_the_last_edit_and_lint_agrees(session, agent):
    run = session(agent)
    assert run.say("Fix it") == {}
    assert "Run test, then commit" in str(run.shell("git commit -m x"))
    for line, output, code in [("pytest", "1 failed", 1), ("pytest | tail", "...\n1 failed, 2 passed", 0)]:
        assert run.shell(line, output, code) == {}
        assert run.shell("git commit -m x")
    assert run.shell("pytest | tail", "...\n3 passed") == run.call(*run.shapes.edit) == {}
    assert re.search("Run test, then commit|Repeat the test", str(run.shell("git commit -m x")))
    assert run.shell("pytest", "Exit Code: 1\nExit code: 1\n3 passed") == run.shell("git commit -m x") == {}
    assert run.stop() == {}
    assert linted("coding-agent") == []
    assert {line["run_id"] for line in lines()} == {"s1"}
    assert store().name == "coding-agent.db"
    assert [path.stat().st_mode & 0o777 for path in (store().parent, store())] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("agent", "path", "decision"),
    [
        ("claude-code", ["hookSpecificOutput", "permissionDecision"], "deny"),
        ("codex", ["hookSpecificOutput", "permissionDecision"], "deny"),
        ("gemini", ["decision"], "deny"),
        ("cursor", ["permission"], "deny"),
        ("pi", ["decision"], "deny"),
    ],
)
def test_a_denial_has_the_agents_shape(session, agent, path, decision):
    reply = session(agent).shell("git commit")
    for key in path:
        reply = reply[key]
    assert reply == decision


@pytest.mark.parametrize(
    ("agent", "args", "ending"),
    [
        ("claude-code", {}, {"tool_response": {"stdout": "", "backgroundTaskId": "b1"}}),
        ("claude-code", {"run_in_background": True}, {"tool_response": {"stdout": ""}}),
        ("claude-code", {}, {"tool_response": {"stdout": "", "interrupted": True}}),
        ("claude-code", {}, {"hook_event_name": "PermissionDenied"}),
        ("codex", {}, {"tool_response": "3 passed"}),
        ("gemini", {"is_background": True}, {"tool_response": {"llmContent": ""}}),
        ("gemini", {}, {"tool_response": {"llmContent": "<untrusted_context>\nCommand moved to background (PID: 4)."}}),
        ("gemini", {}, {"tool_response": {"llmContent": "<untrusted_context>\nCommand was cancelled by user before"}}),
        ("gemini", {}, {"tool_response": {"llmContent": "Output: \nSignal: 9\nProcess Group PGID: 4"}}),
        ("gemini", {}, {"tool_response": {"llmContent": "", "error": {"message": "no"}}}),
        ("cursor", {}, {"hook_event_name": "postToolUseFailure", "failure_type": "timeout"}),
        *((agent, {}, None) for agent in SHAPES),
    ],
)
def test_a_test_that_did_not_end_well_is_no_success(session, agent, args, ending):
    run = session(agent)
    run.begin(keys := run.keys(run.shapes.shell, {"command": "pytest", **args}))
    if ending:
        run.run(run.shapes.result, **keys, **ending)
    assert run.shell("git commit")
    run.stop()
    assert run.shell("git commit")


@every_agent
def test_parallel_calls_get_their_own_results(session, agent):
    run = session(agent, "states: {ship: {requires: {state: build, same: args.app}}}")
    one, other = run.keys("build", {"app": 1}), run.keys("build", {"app": 2})
    assert [run.begin(one), run.begin(other), run.end(other), run.send("Unheard")] == [{}] * 4
    assert [bool(run.call("ship", {"app": app})) for app in (1, 2)] == [True, False]
    assert linted(run.rules) == []


def test_a_call_with_no_id_is_not_taken_for_an_earlier_one_that_was_denied(session):
    run = session("gemini", "states: {ship: {requires: {state: check, since: change}}}")
    run.begin(run.keys("check"))
    assert [run.call("change"), run.call("check"), run.call("ship")] == [{}] * 3


def test_a_call_with_no_end_blocks_only_until_the_turn_ends(session):
    run = session("claude-code", "{plan: [build], build: [done]}")
    run.begin(run.keys("plan"))
    assert "Not ended yet: plan" in str(run.call("build"))
    run.say("Try again")
    assert [run.call("plan"), run.call("build")] == [{}, {}]


@pytest.mark.parametrize(("between", "is_refused"), [([], False), (["change"], True)])
def test_an_end_that_comes_after_its_turn_cannot_pass_later_steps(session, between, is_refused):
    run = session("pi", "states: {ship: {requires: {state: check, since: change}}}")
    run.begin(check := run.keys("check"))
    run.say("Meanwhile...")
    for tool in between:
        run.call(tool)
    run.end(check)
    assert bool(run.call("ship")) == is_refused


@pytest.mark.parametrize("ending", [None, {"hook_event_name": "PostToolUseFailure", "is_interrupt": True}])
@pytest.mark.parametrize(("outcome", "is_refused"), [("failed", False), ("succeeded", True)])
def test_a_once_only_step_in_doubt_is_refused_until_it_is_settled(session, cli, outcome, is_refused, ending):
    run = session("claude-code", ONCE)
    run.begin(run.keys("pay", {"order": 1}))
    run.begin(keys := run.keys("pay", {"order": 2}))
    if ending:
        run.send("", **keys, **ending)
    run.stop()
    run.say("Go on")
    command = re.search(
        "`(.*) failed`", run.call("pay", {"order": 2})["hookSpecificOutput"]["permissionDecisionReason"]
    )
    arguments = shlex.split(command[1])[4:]
    assert cli(*arguments, outcome).exit_code == 0
    assert bool(run.call("pay", {"order": 2})) == is_refused
    assert "choose from c1" in cli(*arguments, outcome).stderr


def test_a_hook_that_is_installed_late_or_twice_records_each_call_once(session):
    run = session("claude-code", ONCE)
    early, late = run.keys("pay", {"order": 1}), run.keys("pay", {"order": 2})
    assert [run.end(early), run.end(early), run.begin(late), run.begin(late), run.end(late), run.end(late)] == [{}] * 6
    assert [line["type"] for line in lines()] == ["node.started", "node.completed"] * 2


def test_a_resumed_session_keeps_its_past(session):
    run = session("claude-code", ONCE)
    run.call("pay", {"order": 1})
    assert [run.stop(), run.send("SessionEnd"), run.send("SessionStart", source="resume")] == [{}] * 3
    assert "Use the earlier result" in str(run.call("pay", {"order": 1}))


def test_sub_agents_are_actors(session):
    run = session("claude-code", "states: {review: {independent_of: change}}")
    run.begin(theirs := run.keys("change") | {"agent_id": "a1"})
    run.stop()
    run.end(theirs)
    assert run.begin(run.keys("review") | {"agent_id": "a1"})
    assert run.begin(run.keys("review") | {"agent_id": "a2"}) == run.call("review") == {}
    assert "node.failed" not in [line["type"] for line in lines()]
    assert linted(run.rules) == []


@pytest.mark.parametrize(("options", "runs"), [((), 1), (("--store", "both.db"), 2)])
def test_hooks_with_different_rules_keep_apart(cli, folder, options, runs):
    one, other = (Session(cli, "pi", folder(name, ONCE), *options) for name in ("a/r.yaml", "b/r.yaml"))
    assert one.call("pay", {"order": 1}) == other.call("pay", {"order": 1}) == {}
    assert one.call("pay", {"order": 1})
    assert other.call("pay", {"order": 1})
    assert [len({line["run_id"] for line in lines(path)}) for path in Path().rglob("*.db")] == [runs] * (2 // runs)


def test_a_change_to_any_rule_file_counts_at_once(session, folder):
    folder("base.yaml", "rules: {r: {must: name != 'a'}}")
    run = session("pi", "extends: base.yaml")
    assert run.call("b") == {}
    folder("base.yaml", "rules: {r: {must: name != 'b'}}")
    assert run.call("b")


@every_agent
def test_the_users_words_reach_conditions(session, agent):
    run = session(agent, "rules: {agreed: {for: wipe, must: user.text = 'yes', message: Not agreed, help: ask first}}")
    run.say("no")
    assert "Not agreed. Ask first." in str(run.call("wipe"))
    run.say("yes")
    assert run.call("wipe") == {}
    assert linted(run.rules) == []


def test_the_agents_last_message_reaches_conditions(session):
    run = session("codex", "rules: {told: {for: wipe, must: assistant.next ~ 'wiped'}}")
    run.call("wipe")
    run.stop(last_assistant_message="All done")
    assert linted(run.rules) == ["broken-rule"]


def test_help_for_the_developer_is_not_given_to_the_model(session):
    reason = session("pi").shell("$GIT commit")["reason"]
    assert reason.endswith("Write the line with no syntax error, and no variable as its program.")


def test_a_script_whose_calls_are_hooked_is_no_step(session):
    assert session("pi").call("codemode", {"code": "await tools.bash({command: 'ls'})"}) == {}


@every_agent
def test_a_stop_is_refused_while_a_follow_up_is_owed_but_not_for_ever(session, agent):
    run = session(agent, OWES)
    run.call("change")
    for _ in range(3):
        reply = run.stop()
        reason = reply.get("reason") or reply["followup_message"]
        assert "Run check, then stop" in reason
        run.say(f"<feedback>{reason}</feedback>")
    assert run.stop().keys() <= {"systemMessage"}
    run.say("Go on")
    assert "Run check" in str(run.stop())
    assert run.call("check") == run.stop() == {}


@pytest.mark.parametrize(
    ("agent", "args", "expected"),
    [
        ("claude-code", {"sum": 50, "in": "EUR"}, "'ask'"),
        ("pi", {"sum": 50, "in": "EUR"}, "'ask'"),
        ("claude-code", {"sum": 50, "in": "USD"}, "'deny'.*USD"),
        *((agent, {"sum": 50, "in": "EUR"}, "'deny'.*approval") for agent in ("codex", "gemini", "cursor")),
    ],
)
def test_a_rule_may_ask_the_person(session, agent, args, expected):
    assert re.search(expected, str(session(agent, ASKS).call("pay", args)))


def test_a_step_that_was_asked_about_is_recorded_if_it_runs(session):
    run = session("claude-code", "states: {ship: {requires: check, ask: true}}")
    denied, allowed = run.keys("ship"), run.keys("ship")
    assert all("'ask'" in str(run.begin(keys)) for keys in (denied, allowed))
    run.end(allowed)
    assert linted(run.rules) == ["missing-prerequisite"]
    with pytest.raises(tracekit.Refused):
        tracekit.Guard(run.rules).move("ship")


def test_observing_records_and_refuses_nothing(session):
    run = session("gemini", "states: {ship: {requires: check, followed_by: tell}}", "--observe")
    assert run.call("ship") == run.stop() == {}
    assert sorted(linted(run.rules)) == ["missing-follow-up", "missing-prerequisite"]


@pytest.mark.parametrize("stops", [False, True])
def test_lint_too_takes_a_call_with_no_end_for_no_success(session, stops):
    run = session("pi", "states: {ship: {requires: check}}", "--observe")
    run.begin(run.keys("check"))
    run.call("ship")
    assert not (stops and run.stop())
    assert linted(run.rules) == ["missing-prerequisite"]


def test_the_person_is_told_if_codex_keeps_no_log(session):
    run = session("codex")
    reply = run.send("PostToolUse", **run.keys("Bash", {"command": "ls"}), tool_response="", transcript_path=None)
    assert "--ephemeral" in reply["systemMessage"]


def test_prune_deletes_all_of_a_session(session, cli):
    session("pi").shell("ls")
    assert Store(store()).prune(sys.maxsize) == (1, 0)
    assert b"s1" not in store().read_bytes()


CALL = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}
RULES = ["--rules", "coding-agent"]


@pytest.mark.parametrize(
    ("options", "payload", "cause"),
    [
        (RULES, "", "it is empty"),
        (RULES, json.dumps(CALL)[:-9], "not JSON"),
        (RULES, "[]", "no JSON object"),
        pytest.param(RULES, "[" * 5000, "not JSON", id="deep"),
        pytest.param(RULES, CALL | {"tool_input": "x" * 9000}, "larger than", id="large"),
        (RULES, CALL | {"session_id": None}, "session_id"),
        (RULES, CALL | {"tool_name": 7}, "tool_name"),
        (RULES, CALL | {"hook_event_name": "BeforeTool"}, "an event of gemini"),
        ([], CALL, "--rules"),
        ([*RULES, *RULES], CALL, "extends"),
        ([*RULES, "--obsrve"], CALL, "did you mean"),
        (["--rules", "gone.yaml"], CALL, "no such rule file"),
        (["--rules", "bad.yaml"], CALL, "bad.yaml:1"),
        ([*RULES, "--store", "bad.yaml"], CALL, "move it away"),
        ([*RULES, "--store", "gone/runs.db"], CALL, "check its path"),
        ([*RULES, "--store", "locked.db"], CALL, "another process"),
    ],
)
def test_a_failure_denies_with_its_cause(cli, folder, monkeypatch, options, payload, cause):
    monkeypatch.setattr("tracekit.store.WAIT_SECONDS", 0)
    monkeypatch.setattr("tracekit.servers.hooks.events.MOST_BYTES", 8000)
    folder("bad.yaml", "states: {a: {requirs: b}}")
    stdin = payload if isinstance(payload, str) else json.dumps(payload)
    with closing(sqlite3.connect("locked.db")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        done, observed = (cli("hook", "codex", *more, *options, stdin=stdin) for more in ([], ["--observe"]))
    assert (done.exit_code, done.stdout, observed.exit_code) == (2, "", 0)
    assert cause in done.stderr
    assert cause in observed.stderr


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: signal.raise_signal(signal.SIGTERM)])
def test_a_fault_or_a_signal_denies(cli, monkeypatch, fault):
    monkeypatch.setattr("tracekit.servers.hooks.hook.Hook._call", lambda *_: fault())
    assert cli("hook", "codex", *RULES, stdin=json.dumps(CALL)).exit_code == 2


@pytest.mark.parametrize("options", [["--rules", "gone.yaml"], ["--unknown"]])
@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"hook_event_name": "Stop", "stop_hook_active": False}, 2),
        ({"hook_event_name": "Stop", "stop_hook_active": True}, 0),
        ({"hook_event_name": "Stop"}, 0),
        ({"hook_event_name": "SubagentStop"}, 0),
        ({"hook_event_name": "Notification"}, 0),
    ],
)
def test_a_failure_refuses_a_stop_only_once(cli, options, keys, code):
    assert cli("hook", "claude-code", *options, stdin=json.dumps({"session_id": "s", **keys})).exit_code == code


def test_the_installed_command_needs_no_path_no_folder_and_no_polars(cli, folder, home):
    cli("hook", "codex", "--rules", folder("my rules.yaml", "states: {Bash: {requires: Read}}"), "--install")
    command = json.loads(Path(".codex/hooks.json").read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    folder("elsewhere/click.py", "raise SystemExit(1)")
    env = {"HOME": str(home), "PATH": "", "PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": os.getenv("PYTHONPATH", "")}
    env["TRACEKIT_HOOK_WORKER"] = "off"
    done = subprocess.run(
        command, shell=True, cwd="elsewhere", env=env, input=json.dumps(CALL), capture_output=True, text=True
    )
    assert "Run Read, then Bash" in done.stdout
    assert "polars" not in done.stderr


def test_a_session_can_stop_however_many_other_rules_the_process_has_used(session):
    others = {"remember": {"x": {"from": "a", "value": "args"}}, "rules": {"r": {"must": "x != 1"}}}
    for name in ("before.db", "after.db"):
        run = session("claude-code", None, "--store", name)
        assert run.shell("pytest", "3 passed") == run.stop() == {}
        for _ in range(100):
            rules_of(machine_of(others))
