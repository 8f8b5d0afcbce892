"""What each kind of transcript says that the two sides said."""

import pytest

from tests.read.test_transcripts import ask, claude, item, output, told
from tests.support.conversations import messages, selected, spoken, written


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def text(words):
    return {"type": "text", "text": words}


def use(name, **args):
    return {"type": "tool_use", "id": name, "name": name, "input": args}


def got(name, result):
    return says("user", [{"type": "tool_result", "tool_use_id": name, "content": result}])


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def pi(role, content, **more):
    return {"type": "message", "message": says(role, content, stopReason="stop", **more)}


def atif(source, message, call=None):
    calls = {"tool_calls": [{"tool_call_id": call, "function_name": call}]}
    result = {"observation": {"results": [{"source_call_id": call, "content": call and call.upper()}]}}
    return {"source": source, "message": message, **(calls | result if call else {})}


THINKING = {"type": "thinking", "thinking": "hm"}
GO, LOOK, DONE = says("user", "go"), says("assistant", "look"), says("assistant", "done")
CHAT = [GO, ask("a", content="look"), told("a", "A"), ask("b"), told("b", "B"), DONE]
BLOCKS = [GO, says("assistant", [text("look"), use("a")]), got("a", "A"), says("assistant", [THINKING, use("b")])]
BLOCKS += [got("b", "B"), DONE]
ITEMS = [GO, LOOK | {"type": "message"}, item("a"), output("a", "A"), item("b"), output("b", "B"), DONE]
FORMATS = {
    "chat": [says("system", "rules"), *CHAT],
    "anthropic": [{"system": [text("rules")], "messages": BLOCKS}],
    "responses": [{"model": "m", "instructions": "rules", "input": ITEMS}],
    "tau": [{"task_id": 1, "traj": [says("system", "rules"), *CHAT]}],
    "tau2": [{"info": {"environment_info": {"policy": "rules"}}, "simulations": [{"task_id": 1, "messages": CHAT}]}],
    "claude": [claude(0, says("user", "rules"), isMeta=True), *(claude(*each) for each in enumerate(BLOCKS, 1))],
    "codex": [
        codex("session_meta", id="s", base_instructions={"text": "rules"}),
        codex("event_msg", type="user_message", message="go"),
        *({"type": "response_item", "payload": each} for each in ITEMS),
        codex("event_msg", type="agent_message", message="done"),
    ],
    "atif": [
        {
            "schema_version": "ATIF-v1",
            "steps": [
                *(atif("system", "rules"), atif("user", "go")),
                *(atif("agent", "look", "a"), atif("agent", "", "b"), atif("agent", "done")),
            ],
        }
    ],
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_conversation(name, tmp_path):
    steps = selected(written(tmp_path, FORMATS[name]))
    said = ["instructions: rules", "user: go", "assistant: look", "result: A", "result: B", "assistant: done"]
    assert messages(steps) == said
    assert spoken(steps) == [("a", 2, "look", "done"), ("b", 4, "", "done")]


def test_pi(tmp_path):
    call = {"type": "toolCall", "id": "a", "name": "a"}
    lines = [pi("user", "go"), pi("assistant", [THINKING, text("look"), call]), pi("toolResult", "A", toolCallId="a")]
    steps = selected(written(tmp_path, lines))
    assert (messages(steps), spoken(steps)) == (["user: go", "assistant: look", "result: A"], [("a", 1, "look", None)])


def test_calls_share_their_reply_and_a_failure_is_no_message(tmp_path):
    lines = [GO, ask("a", "b", content="both"), told("a", "A", is_error=True), told("b", "B"), GO, GO]
    steps = selected(written(tmp_path, lines))
    assert messages(steps) == ["user: go", "assistant: both", "result: B", "user: go", "user: go"]
    assert spoken(steps) == [("a", 1, "both", None), ("b", 1, "both", None)]


def test_a_harness_and_a_calling_agent_are_not_the_user(tmp_path):
    note = "<system-reminder>note</system-reminder>"
    lines = [
        claude(0, says("user", note + "go")),
        claude(1, says("assistant", [text("delegating"), use("Task", prompt="dig")])),
        claude(2, says("user", "dig"), isSidechain=True, agentId="x"),
        claude(3, says("assistant", [text("digging"), use("a")]), isSidechain=True, agentId="x"),
        claude(4, got("a", "A"), isSidechain=True, agentId="x"),
        claude(5, says("assistant", "dug"), isSidechain=True, agentId="x"),
        claude(6, got("Task", "T")),
        claude(7, DONE),
    ]
    steps = selected(written(tmp_path, lines))
    assert messages(steps)[:4] == [f"instructions: {note}", "user: go", "assistant: delegating", "instructions: dig"]
    assert spoken(steps) == [("Task", 2, "delegating", "done"), ("a", 4, "digging", "dug")]


@pytest.mark.parametrize(
    ("paths", "kept"), [(["?assistant.text"], []), (["?heard"], ["user: go", "assistant: look", "assistant: done"])]
)
def test_only_what_is_needed_is_kept(paths, kept, tmp_path):
    assert messages(selected(written(tmp_path, CHAT), paths)) == kept


@pytest.mark.parametrize("path", ["^user.text", "user.text", "?assistant.text", "?assistant.next"])
def test_a_long_message_is_held_once(path, tmp_path):
    long, names = "yes," * 25_000, [f"t{number}" for number in range(50)]
    lines = [says("user", long), ask(*names, content=long), *map(told, names), says("assistant", long)]
    texts = selected(written(tmp_path, lines), [path]).steps.select("$" + path)
    assert texts.to_series().to_list() == [long] * 50
    assert len(texts.write_ipc(None).getvalue()) < 4 * len(long)
