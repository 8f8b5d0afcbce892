"""The conversation in spans' messages, in events and in a guard's record."""

import json

import pytest

from tests.support.cases import EPOCH, ROOT, spans
from tests.support.conversations import messages, selected, spoken, written

CALL = {"id": "c", "function": {"name": "a"}}
HISTORY = [
    {"role": "system", "content": "rules"},
    {"role": "user", "content": "yes"},
    {"role": "assistant", "content": "sure?"},
    {"role": "user", "content": "yes"},
    {"role": "assistant", "content": "look", "tool_calls": [CALL]},
    {"role": "tool", "content": "A", "tool_call_id": "c"},
    {"role": "assistant", "content": "done"},
]
SAID = ["instructions: rules", "user: yes", "assistant: sure?", "user: yes", "assistant: look", "result: A"]
SAID += ["assistant: done"]


def pairs(values):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def parts(listed, key, text):
    return [{"role": each["role"], key: [{"type": "text", text: each["content"]}]} for each in listed]


def flat(prefix, inner, listed):
    return {f"{prefix}.{n}.{inner}{key}": each[key] for n, each in enumerate(listed) for key in ("role", "content")}


def langchain(each):
    kind = {"user": "human", "assistant": "ai"}.get(each["role"], each["role"])
    return {"lc": 1, "type": "constructor", "kwargs": {"type": kind, "content": each["content"]}}


def as_events(sent, reply):
    return [*((f"gen_ai.{each['role']}.message", each) for each in sent), ("gen_ai.choice", {"message": reply})]


def genai(sent, reply):
    return {
        "gen_ai.system_instructions": [{"type": "text", "content": each["content"]} for each in sent[:1]],
        "gen_ai.input.messages": parts(sent[1:], "parts", "content"),
        "gen_ai.output.messages": parts([reply], "parts", "content"),
    }


ATTRIBUTES = {
    "genai": genai,
    "openllmetry": lambda sent, reply: flat("gen_ai.prompt", "", sent) | flat("gen_ai.completion", "", [reply]),
    "openinference": lambda sent, reply: (
        flat("llm.input_messages", "message.", sent) | flat("llm.output_messages", "message.", [reply])
    ),
    "request": lambda sent, reply: {
        "input.value": {"messages": sent},
        "output.value": {"choices": [{"message": reply}]},
    },
    "langchain": lambda sent, reply: {
        "gen_ai.prompt": {"messages": [list(map(langchain, sent))]},
        "gen_ai.completion": {"generations": [[{"type": "ChatGeneration", "message": langchain(reply)}]]},
    },
    "vercel": lambda sent, reply: {
        "ai.prompt.messages": parts(sent, "content", "text"),
        "ai.response.text": reply["content"],
    },
}
EVENTS = {
    "each": as_events,
    "details": lambda sent, reply: [("gen_ai.client.inference.operation.details", genai(sent, reply))],
}


def span_of(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]


def run(tree, replies):
    """The requests, and each model span with the history that it was sent and its reply."""
    requests = spans("agent main 0-99\n" + "\n".join(f"  {each}" for each in tree.split(", ")))
    models = [span for span in map(span_of, requests) if span["name"] == "chat m"]
    return requests, [(span, HISTORY[:at], HISTORY[at]) for span, at in zip(models, replies, strict=True)]


WHOLE = "model m 1-2, model m 10-11, tool a 20-21 result=A, model m 30-31", [2, 4, 6]


@pytest.mark.parametrize("spelling", ATTRIBUTES)
def test_each_message_of_the_attributes_is_kept_once(spelling, tmp_path):
    requests, models = run(*WHOLE)
    for span, sent, reply in models:
        span["attributes"] += pairs(ATTRIBUTES[spelling](sent, reply))
    steps = selected(written(tmp_path, requests[::-1]))
    assert (messages(steps), spoken(steps)) == (SAID, [("a", 4, "look", "done")])


@pytest.mark.parametrize("as_logs", [False, True])
@pytest.mark.parametrize("spelling", EVENTS)
def test_messages_in_span_events_and_logs(spelling, as_logs, tmp_path):
    requests, models = run(*WHOLE)
    for span, sent, reply in models:
        events = [
            {"name": name, "timeUnixNano": int(span["startTimeUnixNano"]) + nth, "attributes": pairs(body)}
            for nth, (name, body) in enumerate(EVENTS[spelling](sent, reply))
        ]
        ids = {key: span[key] for key in ("traceId", "spanId")}
        logs = [each | ids | {"eventName": each["name"]} for each in events]
        requests += [{"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}] if as_logs else []
        span["events"] = [] if as_logs else events
    steps = selected(written(tmp_path, requests))
    assert (messages(steps), spoken(steps)) == (SAID, [("a", 4, "look", "done")])


@pytest.mark.parametrize(
    ("tree", "replies", "said", "steps"),
    [
        ("model m 10-11, tool a 20-21 result=A, model m 30-31", [4, 6], SAID, [("a", 4, "look", "done")]),
        ("model m 1-2 error, model m 10-11, tool a 20-21 result=A", [4, 4], SAID[:6], [("a", 4, "look", None)]),
        ("model m 10-12,   model m 11-12, tool a 20-21 result=A", [4, 4], SAID[:6], [("a", 4, "look", None)]),
        ("model m 10-11, tool a 20-21, model m 30-31", [4, 6], SAID, [("a", 4, "look", "done")]),
        ("model m 30-31, tool b 40-41", [6], SAID, [("b", 6, "done", None)]),
    ],
    ids=["earlier turns", "a retry", "two instrumentors", "a span with no result", "an earlier turn's result"],
)
def test_a_history_adds_what_the_spans_lack(tree, replies, said, steps, tmp_path):
    requests, models = run(tree, replies)
    for span, sent, reply in models:
        span["attributes"] += pairs(ATTRIBUTES["request"](sent, reply))
    found = selected(written(tmp_path, requests))
    assert (messages(found), spoken(found)) == (said, steps)


@pytest.mark.parametrize("output", [None, "__REDACTED__", '{"choices": [{"mess', '{"other": 1}', "[1, null]"])
def test_a_reply_that_is_not_recorded_is_unknown(output, tmp_path):
    requests, models = run("model m 1-2, tool a 3-4", [2])
    models[0][0]["attributes"] += pairs({"output.value": output} if output else {})
    assert spoken(selected(written(tmp_path, requests))) == [("a", 0, None, None)]


def test_a_call_goes_with_the_reply_that_has_its_id(tmp_path):
    requests, models = run("model m 1-2, model m 3-4, tool a 5-6 gen_ai.tool.call.id=c", [4, 6])
    for span, _, reply in models:
        span["attributes"] += pairs({"output.value": reply})
    assert spoken(selected(written(tmp_path, requests))) == [("a", 0, "look", "done")]


@pytest.mark.parametrize(
    ("recording", "roles", "last"),
    [
        ("adk/retry.legacy-schema", "instructions user", None),
        ("autogen/retry.team-in-span", "instructions user" + " instructions" * 6 + " assistant", "Finished."),
        ("langgraph/retry", "user assistant", "Done."),
        ("langsmith/retry", "user assistant", "Finished."),
        ("llamaindex/retry.agent.openinference", "user assistant", "Finished."),
        ("pydantic-ai/retry", "instructions user assistant", "Done."),
        ("smolagents/retry", "instructions user", None),
        ("vercel-ai-v6/retry", "user assistant", "Finished."),
    ],
)
def test_recordings(recording, roles, last):
    if not (path := ROOT.parent / "shared" / "traces" / f"{recording}.otlp.jsonl").exists():
        pytest.skip("the recordings are not beside the checkout")
    steps = selected(path)
    assert [role for role in steps.messages["role"] if role != "result"] == roles.split()
    assert not any(each.startswith("result") and "bureau" in each for each in messages(steps))
    assert spoken(steps)[0][2:] == ("", last)


def test_events_have_their_own_fields(tmp_path):
    events = [
        {"state": "a", "user": {"text": "go"}, "result": "A"},
        {"state": "b", "user.text": "go", "assistant.text": "look", "result": "B", "status": "error"},
        {"state": "c", "data": {"user": {"text": "yes"}}},
    ]
    steps = selected(written(tmp_path, events))
    assert messages(steps) == ["user: go", "result: A", "assistant: look", "user: yes"]
    assert spoken(steps) == [("a", 1, None, "look"), ("b", 2, "look", None), ("c", 4, None, None)]


def record(script):
    """`+a` starts a step, `-a` ends it, and `role:text` is a message."""
    for second, word in enumerate(script.split()):
        role, _, text = word.partition(":")
        step = {
            "type": "node.started" if word[0] == "+" else "node.completed",
            "node": word[1:],
            "step_id": ord(word[1]),
        }
        line = {"type": "message", "role": role, "text": text} if ":" in word else step
        yield {"tracekit_record": 1, "run_id": "r", "ts": EPOCH + second, **line}


@pytest.mark.parametrize(
    ("script", "steps"),
    [
        ("+a -a", [("a", 0, None, None)]),
        ("+a -a user:go +b -b", [("a", 0, None, None), ("b", 1, "", None)]),
        (
            "user:go assistant:x +a +b -a +c -b -c assistant:y",
            [("a", 1, "x", "y"), ("b", 1, "x", "y"), ("c", 2, "", "y")],
        ),
        ("assistant:x instructions:i +a -a", [("a", 2, "", None)]),
    ],
)
def test_a_guards_record(script, steps, tmp_path):
    assert spoken(selected(written(tmp_path, record(script)))) == steps


def test_a_users_line_in_a_record_is_carried(tmp_path):
    steps = selected(written(tmp_path, record("+a -a user:go +b -b assistant:x +c -c")), ["^user.text"])
    assert steps.steps["$^user.text"].to_list() == [None, "go", "go"]
