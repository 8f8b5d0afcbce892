"""Scripts, slow commands, limits and forks in coding agents' logs, and the trajectories of benchmarks."""

import io
import json
import zipfile

import pytest
import zstandard

import tracekit
from tests.read.test_transcripts import ANY, DONE, USER, claude, item, output, total, use, write
from tests.support.cases import PUBLIC, needs_public

TEST, COMMIT = 'await tools.exec_command({cmd: "pytest"});', 'await tools.exec_command({cmd: "git commit"});'
UNTESTED, UNSEEN = ["missing-prerequisite"], ["readable-script"]


def audit(path, **options):
    findings = tracekit.load(path, rules="coding-agent", **options).findings
    return sorted(name or check for check, name in findings.select("check", "rule_name").rows())


def steps(path):
    rows = tracekit.load(path, rules=ANY).steps.select("state", "status").rows()
    return " ".join(state + "!" * (status == "error") for state, status in rows)


def codex(*payloads, **meta):
    events = ("item_completed", "token_count", "task_complete", "patch_apply_end")
    lines = [
        {"type": "event_msg" if each.get("type") in events else "response_item", "payload": each} for each in payloads
    ]
    return [{"type": "session_meta", "payload": {"id": "s", "history_mode": "paginated", **meta}}, *lines]


def ran(line, code=0, call="inner"):
    done = {"type": "CommandExecution", "id": call, "command": ["/bin/zsh", "-lc", line], "exit_code": code}
    return {"type": "item_completed", "item": done}


def script(source, *items, ending="Script completed"):
    return [{"type": "custom_tool_call", "call_id": "x", "name": "exec", "input": source}, *items, output("x", ending)]


def shell(line, text="Process exited with code 0"):
    return [item("exec_command", cmd=line), output("exec_command", text)]


def poll(text):
    return [item("write_stdin", session_id=7), output("write_stdin", text)]


SLOW = shell("pytest", "Wall time: 10 seconds\nProcess running with session ID 7")
CHANGE = {"type": "item_completed", "item": {"type": "FileChange", "changes": {"a.py": {"type": "update"}}}}


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        (script(TEST + COMMIT, ran("pytest"), ran("git commit")), []),
        (script(TEST + COMMIT, ran("pytest", 1), ran("git commit")), UNTESTED),
        (script(TEST + "tools.apply_patch(p);" + COMMIT, ran("pytest"), CHANGE, ran("git commit")), UNTESTED),
        (script(TEST + "if (ok) " + COMMIT, ran("pytest", 1)), []),
        (script(TEST + COMMIT, ran("pytest")), UNSEEN),
        (script(TEST), UNSEEN),
        (script("await tools[name](args)"), UNSEEN),
        (script("text('tools.exec_command')"), []),
        (script(TEST + "(", ending="Script failed"), []),
        ([*script(TEST), ran("pytest"), *shell("git commit")], []),
        ([*script(TEST), *shell("git commit"), ran("pytest")], UNTESTED),
        ([*SLOW, *poll("Process exited with code 0"), *shell("git commit")], []),
        ([*SLOW, *poll("Process exited with code 1"), *shell("git commit")], UNTESTED),
        ([*SLOW, *poll("Process running with session ID 7"), *shell("git commit")], UNTESTED),
        ([*SLOW, ran("pytest", call="exec_command"), *shell("git commit")], []),
        ([*SLOW, *shell("git commit"), *poll("Process exited with code 0")], UNTESTED),
        (shell("npm start", "Process running with session ID 7"), []),
        (shell("git commit", "Process running with session ID 7"), UNTESTED),
    ],
)
def test_codex_commands_count_when_their_end_is_seen(tmp_path, payloads, expected):
    assert audit(write(tmp_path, log=codex(USER, *shell("ls"), *payloads, DONE))) == expected


def test_a_patch_does_not_vouch_for_commands_that_are_not_logged(tmp_path):
    patched = {"type": "patch_apply_end", "call_id": "p", "changes": {"a.py": {}}, "success": True}
    write(tmp_path, log=codex(USER, *script("if (tools.apply_patch(p)) " + COMMIT, patched), history_mode="legacy"))
    assert (steps(tmp_path), audit(tmp_path)) == ("exec apply_patch", UNSEEN)


def result(call, text=""):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": text}]}


def notified(status):
    text = f"<task-notification><task-id>b1</task-id><status>{status}</status></task-notification>"
    return {"role": "user", "content": text}


def polled(text):
    return [use("TaskOutput", task_id="b1"), result("TaskOutput", text)]


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ([], UNTESTED),
        ([notified("completed")], []),
        ([notified("failed")], UNTESTED),
        (polled("<status>completed</status><exit_code>0</exit_code>"), []),
        (polled("<status>completed</status><exit_code>1</exit_code>"), UNTESTED),
        (polled("<status>running</status><output><status>completed</status></output>"), UNTESTED),
        ([use("Write", file_path="a.py"), result("Write"), notified("completed")], UNTESTED),
    ],
)
def test_a_test_in_the_background_has_passed_once_that_is_reported(tmp_path, between, expected):
    started = [use("Bash", command="pytest"), result("Bash", "Command running in background with ID: b1.")]
    messages = [USER, *started, *between, use("Bash", command="git commit"), result("Bash")]
    assert audit(write(tmp_path, log=[claude(*each) for each in enumerate(messages)])) == expected


@pytest.mark.parametrize(("between", "expected"), [([], UNTESTED), ([notified("completed")], [])])
def test_a_shell_line_that_is_given_as_plain_text_is_followed_into_the_background_too(tmp_path, between, expected):
    asked = use("Bash")
    asked["content"][0]["input"] = "pytest"
    started = [asked, result("Bash", "Command running in background with ID: b1.")]
    messages = [USER, *started, *between, use("Bash", command="git commit"), result("Bash")]
    assert audit(write(tmp_path, log=[claude(*each) for each in enumerate(messages)])) == expected


def pi(*messages, **header):
    entries = [{"type": "message", "id": f"e{at}", "message": each} for at, each in enumerate(messages)]
    return [{"type": "session", "id": "s", "cwd": "/", "timestamp": "", **header}, *entries]


def pi_call(name, arguments, **more):
    call = {"type": "toolCall", "id": "c", "name": name, "arguments": arguments}
    asked = {"role": "assistant", "content": [call], "usage": {"input": 10, "output": 0}}
    return [asked, {"role": "toolResult", "toolCallId": "c", **more}]


@pytest.mark.parametrize(
    ("status", "complete", "expected"),
    [("ok", True, []), ("error", True, UNTESTED), ("ok", False, UNSEEN), ("unfinished", False, UNTESTED + UNSEEN)],
)
def test_the_nested_calls_of_pi_are_steps(tmp_path, status, complete, expected):
    nested = {"complete": complete, "calls": [{"name": "bash", "arguments": {"command": "pytest"}, "status": status}]}
    coded = pi_call("codemode", {"code": "tools.bash(x)"}, nestedCalls=nested, usage={"input": 5, "output": 0})
    write(tmp_path, log=pi(USER, *coded, *pi_call("bash", {"command": "git commit"})))
    assert (audit(tmp_path), total(tracekit.load(tmp_path), "tokens")) == (expected, 25)


def claude_session(name, lines, **more):
    messages = []
    for line in lines:
        asked = use("Bash", command=line) | {"id": f"m{len(messages)}", "usage": {"input_tokens": 10}}
        messages += [asked, result("Bash")]
    return [claude(at, each, sessionId=name, **more) for at, each in enumerate([USER, *messages])]


def codex_session(name, lines, **meta):
    payloads = []
    for count, line in enumerate(lines, 1):
        usage = {"total_token_usage": {"input_tokens": 10 * count}}
        payloads += [*shell(line), {"type": "token_count", "info": usage}]
    return codex(USER, *payloads, id=name, **meta)


def pi_session(name, lines, **header):
    return pi(USER, *(each for line in lines for each in pi_call("bash", {"command": line})), id=name, **header)


@pytest.mark.parametrize(
    ("session", "mark"),
    [
        (claude_session, {"forkedFrom": {"sessionId": "parent"}}),
        (claude_session, {}),
        (codex_session, {"forked_from_id": "parent"}),
        (pi_session, {"parentSession": "parent.jsonl"}),
    ],
)
def test_shared_history_counts_once_and_serves_each_fork(tmp_path, session, mark):
    shared = ["git commit -m a", "pytest"]
    fork = session("fork", [*shared, "git commit -m b"], **mark)
    write(tmp_path, parent=session("parent", shared), fork=fork, other=session("other", [*shared, "ls"], **mark))
    for names, count in [("parent fork other", 4), ("other fork parent", 4), ("fork other", 4), ("fork", 3)]:
        paths = [tmp_path / f"{name}.jsonl" for name in names.split()]
        runs = tracekit.load(paths)
        assert (len(runs.steps), total(runs, "tokens"), audit(paths)) == (count, 10 * count, UNTESTED)
    assert total(tracekit.load(tmp_path, memory="1kB"), "tokens") == 40


def test_a_fork_keeps_a_finding_that_its_parent_lacks(tmp_path):
    write(tmp_path, a=pi_session("a", ["open", "close"]), b=pi_session("b", ["open", "ls"], parentSession="a"))
    states = {"open": {"match": "runs('open')", "followed_by": "close"}, "close": {"match": "runs('close')"}}
    assert tracekit.load(tmp_path, rules={"states": states}).findings["run"].to_list() == ["b"]


def test_trajectories_continue_in_the_order_that_they_name(tmp_path):
    for name, following in [("c", "a.jsonl"), ("a", "b.jsonl"), ("b", None)]:
        step = {"source": "agent", "tool_calls": [{"function_name": name}], "observation": {"results": [{}]}}
        record = {"schema_version": "ATIF-v1.8", "session_id": "s", "trajectory_id": name, "steps": [step]}
        write(tmp_path, **{name: [record | {"continued_trajectory_ref": following}]})
    assert (steps(tmp_path), len(tracekit.load(tmp_path).runs)) == ("c a b", 1)


def sample(**more):
    call = {"id": "c", "function": "look", "arguments": {}}
    messages = [USER, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": ""}]
    return {"id": 7, "epoch": 1, "messages": messages, "scores": {"match": {"value": "C"}}, **more}


def inspect_log(**more):
    return {"status": "success", "eval": {"task": "t"}, "samples": [sample(**more)]}


CALLED = [USER, item("look"), output("look")]
FENCED = [USER, {"role": "assistant", "content": "```bash\nls\n```"}, {"role": "user", "content": "<returncode>0<"}]


@pytest.mark.parametrize(
    ("records", "limit"),
    [
        ([inspect_log(limit={"type": "message"})], "steps"),
        ([inspect_log(limit={"type": "token"})], "tokens"),
        ([{"trajectory": [{"action": "ls"}], "history": [], "info": {"exit_status": "submitted (exit_cost)"}}], "cost"),
        ([{"messages": FENCED, "info": {"exit_status": "LimitsExceeded"}}], "steps"),
        (
            [{"task_id": 1, "traj": [USER, DONE], "termination_reason": "too_many_errors"}],
            "errors",
        ),
        ([claude(0, use("a")), claude(1, result("a")), {"type": "result", "subtype": "error_max_turns"}], "steps"),
        (codex(*CALLED, {"type": "task_complete", "error": {"codex_error_info": "context_window_exceeded"}}), "tokens"),
    ],
)
def test_a_run_that_hit_a_limit_has_failed(tmp_path, records, limit):
    runs = tracekit.load(write(tmp_path, log=records), level="agents")
    assert runs.runs["outcome"].to_list() == ["failed"]
    assert tracekit.load(tmp_path, level="attribute:tracekit.limit").steps["state"].to_list() == [limit]


def test_thinking_that_is_only_in_the_total_is_output(tmp_path):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50}
    assert total(tracekit.load(write(tmp_path, log=[USER, DONE | {"usage": usage}])), "output_tokens") == 40


def test_an_inspect_archive_is_read_unless_it_is_cut_off(tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps({"eval": {"task": "t"}}))
        archive.writestr("samples/7_epoch_1.json", json.dumps(sample()))
    (tmp_path / "whole.eval").write_bytes(packed.getvalue())
    (tmp_path / "cut.eval").write_bytes(packed.getvalue()[:-30])
    assert (steps(tmp_path), audit(tmp_path)) == ("look", ["unreadable-record"])
    for fact, value in [("reward", "1.0"), ("task_id", "7")]:
        assert float(tracekit.load(tmp_path, level=f"attribute:{fact}").steps["state"].item()) == float(value)


@needs_public
@pytest.mark.parametrize(
    ("path", "count", "input_tokens"),
    [
        ("swe-agent/swe-agent-pydicom.traj", 12, 122612),
        ("swe-agent/swe-agent-function-calling.traj", 11, 0),
        ("swe-agent/mini-github_issue.traj.json", 10, 0),
        ("inspect/browser.json", 4, 15235),
    ],
)
def test_real_trajectories(path, count, input_tokens):
    runs = tracekit.load(PUBLIC / path)
    assert (len(runs.steps), total(runs, "input_tokens")) == (count, input_tokens)


def test_inspect_events_hold_a_sub_agent_and_leave_out_the_scorer(tmp_path):
    def model(span, *names):
        message = {"tool_calls": [{"id": name, "function": name, "arguments": {}} for name in names]}
        answer = {"choices": [{"message": message}], "usage": {"input_tokens": 10, "output_tokens": 0}}
        return {"event": "model", "span_id": span, "input": [USER], "output": answer}

    events = [
        model(None, "delegate"),
        {"event": "span_begin", "id": "t", "type": "tool", "name": "delegate"},
        {"event": "tool", "id": "delegate", "function": "delegate"},
        model("t", "look"),
        {"event": "tool", "span_id": "t", "id": "look", "function": "look", "error": {"message": "no"}},
        {"event": "span_begin", "id": "s", "type": "scorers"},
        model("s"),
    ]
    write(tmp_path, log=[inspect_log(events=events)])
    assert (steps(tmp_path), total(tracekit.load(tmp_path), "tokens")) == ("delegate look!", 20)


def test_an_inspect_archive_may_be_packed_with_zstd(tmp_path):
    text = json.dumps(sample()).encode()
    with zipfile.ZipFile(tmp_path / "log.eval", "w") as archive:
        archive.writestr("samples/7_epoch_1.json", zstandard.compress(text))
        member = archive.infolist()[0]
        member.compress_type, member.file_size = 93, len(text)
    assert steps(tmp_path) == "look"
