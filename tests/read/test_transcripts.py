"""Chat messages and coding agents' logs."""

import json

import pytest

import tracekit
from tests.support.cases import PUBLIC, found, load, needs_public, trail

ANY = {"limits": {"steps": 1000}}
USER, DONE = {"role": "user", "content": "go"}, {"role": "assistant", "content": "done"}


def ask(*names, **more):
    calls = [{"id": name, "function": {"name": name, "arguments": '{"n": 1}'}} for name in names]
    return {"role": "assistant", "tool_calls": calls, **more}


def told(name, content="ok", **more):
    return {"role": "tool", "tool_call_id": name, "content": content, **more}


def use(name, call=None, **args):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": call or name, "name": name, "input": args}]}


def got(call, failed=False):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "is_error": failed}]}


def item(name, **args):
    return {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(args)}


def output(name, text="ok"):
    return {"type": "function_call_output", "call_id": name, "output": text}


def claude(second, message, **more):
    head = {"sessionId": "s", "parentUuid": None, "uuid": f"u{second}", "timestamp": f"2026-01-01T00:00:{second:02}Z"}
    return head | {"type": message["role"], "message": message, **more}


def write(folder, **files):
    for name, records in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder


def total(runs, column):
    return runs.runs[column].sum()


SPELLINGS = {
    "chat": [USER, ask("a"), told("a"), ask("b"), told("b"), DONE],
    "anthropic": [USER, use("a"), got("a"), use("b"), got("b"), DONE],
    "responses": [USER, item("a"), output("a"), {"type": "reasoning"}, item("b"), output("b"), DONE],
}


@pytest.mark.parametrize("messages", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize(
    ("shape", "runs"),
    [
        (lambda messages: messages, 1),
        (lambda messages: [messages], 1),
        (lambda messages: [{"messages": messages, "tools": [{"name": "never"}]}], 1),
        (lambda messages: [{"messages": messages}] * 2, 2),
        (lambda messages: [[{"messages": messages}] * 2], 2),
        (lambda messages: [[messages] * 2], 2),
    ],
)
def test_each_spelling_is_read_in_each_shape(messages, shape, runs):
    assert trail(load(shape(messages))).split() == ["a", "b"] * runs
    assert found(load(shape(messages), "agent-loop")) == []


@pytest.mark.parametrize("times", [[1] * 6, [1, 1, 1, 2, 2, 2], [9, 8, 7, 6, 5, 4], [None, 3, None, 1, None, 2]])
def test_the_order_of_the_messages_wins_over_their_times(times):
    stamps = [f"2026-01-01T00:00:0{time}Z" if time else "unknown" for time in times]
    messages = [each | {"timestamp": stamp} for each, stamp in zip(SPELLINGS["chat"], stamps, strict=True)]
    assert found(load([messages], {"a": ["b"]})) == []


def test_the_calls_of_one_message_overlap():
    messages = [USER, ask("a"), told("a"), ask("b", "c"), told("b"), told("c"), DONE]
    assert found(load([messages], {"a": ["b"], "b": ["c"]})) == ["illegal-transition a>c"]


def test_a_call_with_no_result_did_not_run():
    messages = [USER, ask("a"), told("a"), ask("b")]
    assert trail(load(messages)) == "a"
    assert "1 tool call with no result" in " ".join(load(messages).notes)
    assert found(load(messages, "agent-loop")) == ["unfinished-run Action"]


def test_a_run_may_end_by_a_closing_tool():
    messages = [USER, ask("finish"), told("finish")]
    assert trail(load(messages)) == "finish"
    assert trail(load(messages, "agent-loop")) == "Idle Reasoning Completion"


def test_a_bad_message_loses_only_itself():
    runs = load([USER, {"role": "assistant", "tool_calls": [{}]}, ask("a"), told("a")], ANY)
    assert trail(runs) == "a"
    assert runs.findings.select("check", "line").rows() == [("unreadable-record", 2)]


def test_the_users_text_is_what_a_person_wrote():
    said = [{"role": "user", "content": text} for text in ("yes", "<system-reminder>no</system-reminder>")]
    messages = [*said, use("a"), got("a"), use("b"), got("b"), USER, use("c"), got("c")]
    assert found(load(messages, {"states": {"*": {"when": "user.text = 'yes'"}}})) == ["guard-failed c"]


@pytest.mark.parametrize("more", [USER, {"messages": [USER]}, {"type": "session", "id": 1, "cwd": "", "timestamp": 1}])
def test_an_event_is_never_taken_for_a_transcript(more):
    records = [{"run_id": "r", "state": state, **more} for state in "ab"]
    assert trail(load(records)) == trail(load([records])) == "a b"


def test_tau_bench_reuses_ids_and_marks_errors_in_text():
    messages = [USER, ask("a"), told("a", "Error: no"), ask("a"), told("a"), DONE]
    runs = load([[{"task_id": 7, "trial": 0, "reward": 1.0, "traj": messages}]])
    assert runs.steps["status"].to_list() == ["error", "ok"]
    assert runs.steps["run"][0].endswith("#task7-trial0")


def test_a_sub_agent_in_its_own_file_lies_inside_its_call_and_a_copy_counts_once(tmp_path):
    main = [claude(1, USER), claude(2, use("Task")), claude(8, got("Task"), toolUseResult={"agentId": "x"})]
    inner = [USER, use("Bash"), got("Bash"), DONE]
    agent = [claude(second, each, isSidechain=True, agentId="x") for second, each in enumerate(inner, 3)]
    write(tmp_path, main=main, copy=main, agent=agent, rest=[claude(9, use("Read")), claude(10, got("Read"))])
    runs = tracekit.load(tmp_path, {"transitions": {"Task": ["Read"]}, "states": {"Task": {"tools": ["Grep"]}}})
    assert trail(runs) == "Task Read"
    assert runs.findings["check"].to_list() == ["forbidden-tool"]


def test_codex_tells_failures_by_exit_code_and_repeats_its_token_counts():
    usage = {"input_tokens": 10, "cached_input_tokens": 4, "output_tokens": 2}
    count = {"type": "token_count", "info": {"last_token_usage": usage, "total_token_usage": usage}}
    items = [item("a"), output("a", "Exit code: 2\n"), item("b"), output("b", "Exit code: 0\nOutput:\nExit code: 1")]
    lines = [("session_meta", {"id": "s"}), *(("response_item", each) for each in items), *[("event_msg", count)] * 2]
    runs = load([{"type": kind, "payload": payload} for kind, payload in lines])
    assert runs.steps.select("run", "status", "line").rows() == [("s", "error", 2), ("s", "ok", 4)]
    assert total(runs, "tokens") == 12


def test_claude_codes_stream_names_the_call_that_a_sub_agent_is_in():
    said = [(use("Task"), None), (use("Bash"), "Task"), (got("Bash"), "Task"), (got("Task"), None), (DONE, None)]
    lines = [{"type": each["role"], "message": each, "parent_tool_use_id": call} for each, call in said]
    assert trail(load(lines, {"Task": ["Read"]})) == "Task"


def test_pi_counts_cached_input_and_not_the_calls_of_a_reply_that_broke_off():
    def reply(name, stop):
        content = [{"type": "toolCall", "id": name, "name": name, "arguments": {}}]
        usage = {"input": 1, "cacheRead": 4, "output": 2, "cost": {"total": 0.5}}
        return {"role": "assistant", "content": content, "stopReason": stop, "usage": usage}

    messages = [USER, reply("a", "error"), reply("b", "toolUse"), {"role": "toolResult", "toolCallId": "b"}]
    runs = load([{"type": "message", "message": each} for each in messages])
    assert (trail(runs), total(runs, "input_tokens"), total(runs, "cost")) == ("b", 10, 1.0)


def test_an_embedded_atif_trajectory_lies_inside_its_call():
    def steps(name, **result):
        calls = [{"tool_call_id": "1", "function_name": name}]
        return [{"source": "agent", "tool_calls": calls, "observation": {"results": [result]}}]

    record = {
        "schema_version": "ATIF-v1.7",
        "steps": steps("delegate", source_call_id="1", subagent_trajectory_ref=[{"trajectory_id": "t"}]),
        "subagent_trajectories": [{"trajectory_id": "t", "steps": steps("search", content="")}],
    }
    runs = load([record], {"states": {"delegate": {"tools": ["read"]}}})
    assert runs.findings["check"].to_list() == ["forbidden-tool"]


FOLDERS = ("tau-bench", "claude-code", "codex", "pi", "atif")
FILES = [f"{folder}/{path.name}" for folder in FOLDERS for path in sorted((PUBLIC / folder).glob("*.json*"))]
# expected.json lists requests. These were made by a reply that broke off, and never ran.
NEVER_RAN = {"pi/session-head.jsonl": slice(15, 31)}
# expected.json sums the outer agent's steps only.
TOKENS_OF_SUB_AGENTS = {"atif/v17_embedded_subagents.json"}


def expected_tokens(expected):
    if counts := expected.get("tokens_last_line_per_message_id"):
        return sum(counts.values()) - counts["output_tokens"], counts["output_tokens"]
    if counts := expected.get("tokens"):
        return sum(counts.values()) - counts["output"], counts["output"]
    if counts := expected.get("tokens_last_total"):
        return counts["input_tokens"], counts["output_tokens"]
    if counts := expected.get("tokens_step_sum"):
        return counts["prompt_tokens"], counts["completion_tokens"]
    each = [run.get("assistant_tokens") or {"input": 0, "output": 0} for run in expected.get("per_run", ())]
    return sum(counts["input"] for counts in each), sum(counts["output"] for counts in each)


@needs_public
@pytest.mark.parametrize("name", FILES)
def test_a_public_transcript_agrees_with_the_independent_counts(name):
    expected = json.loads((PUBLIC / "expected.json").read_text())[name]
    runs = tracekit.load(PUBLIC / name, ANY, level="loop" if not expected.get("tools", True) else "tools")
    assert found(runs) == []
    if expected["runs"] is None:  # A catalogue of record types, which is no session.
        return
    assert len(runs) == expected["runs"]
    tools = expected.get("tools")
    if tools is None:
        tools = [tool for run in expected["per_run"] for tool in run["tools"]]
    del tools[NEVER_RAN.get(name, slice(0))]
    if tools:
        assert runs.steps.sort("line", maintain_order=True)["state"].to_list() == tools
    assert (runs.steps["status"] == "error").sum() == (expected["errors"] or 0)
    tokens = (total(runs, "input_tokens"), total(runs, "output_tokens"))
    assert tokens > expected_tokens(expected) if name in TOKENS_OF_SUB_AGENTS else tokens == expected_tokens(expected)


ARGUMENTS = {"path": "café/a b.py", "lines": [1, 2.5, None], "text": 'say "no"\\\n'}
WRITERS = {
    "compact": lambda record: json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(),
    "spaces": lambda record: json.dumps(record, ensure_ascii=False).encode(),
    "escapes": lambda record: json.dumps(record, separators=(",", ":")).replace("/", "\\/").encode(),
    "cp1252": lambda record: json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode("cp1252"),
}


@pytest.mark.parametrize("spell", WRITERS.values(), ids=WRITERS)
def test_arguments_and_results_have_one_text_however_the_log_spells_them(spell, tmp_path):
    results = ['é "quoted"\n', [{"type": "text", "text": "é"}], [{"type": "image"}], 7, None]
    records = []
    for at, result in enumerate(results):
        answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": str(at), "content": result}]}
        records += [claude(2 * at, use("a", str(at), **ARGUMENTS)), claude(2 * at + 1, answer)]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(map(spell, records)))
    steps = tracekit.load(tmp_path, ANY, content=True)._results.main.steps.collect()
    assert set(steps["$args"]) == {json.dumps(ARGUMENTS, separators=(",", ":"), ensure_ascii=False)}
    assert steps["$result"].to_list() == ['é "quoted"\n', "é", '[{"type":"image"}]', "7", None]


def test_each_transcript_of_a_batch_keeps_its_own_clock(tmp_path):
    def session(name, *times):
        messages = [use("a"), got("a"), use("b"), got("b")]
        return [claude(at, each, sessionId=name, timestamp=times[at]) for at, each in enumerate(messages)]

    second = 1_767_225_600
    late = session("late", *(f"2026-01-01T00:00:0{at}Z" for at in (5, 9, 7, 8)))
    early = session("early", None, second + 1, "soon", (second + 3) * 1000)
    steps = tracekit.load(write(tmp_path, a=late, b=session("none", *[late[0]["timestamp"]] * 4), c=early), ANY).steps
    ends = {run: [end and int(end.timestamp()) - second for end in own["end"]] for (run,), own in steps.group_by("run")}
    assert ends == {"late": [9, 9], "none": [None, None], "early": [1, 3]}


@pytest.mark.parametrize(
    "odd", ["9" * 5000, r'"\udc00"', r'"\ud83d"', r'"\u0000"', "1e999", "NaN", "[" * 400 + "]" * 400]
)
def test_an_odd_value_in_a_call_does_not_lose_the_call(odd, tmp_path):
    answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "Bash", "content": "ODD"}]}
    messages = [USER, use("Bash", command="pytest | tail", more="ODD"), answer]
    lines = (json.dumps(claude(*each)) for each in enumerate(messages))
    (tmp_path / "log.jsonl").write_text("\n".join(lines).replace('"ODD"', odd))
    runs = tracekit.load(tmp_path, "coding-agent", content=True)
    assert len(runs.steps) == 1
    assert "unreadable-record" not in runs.findings["check"]
