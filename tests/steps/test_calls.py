"""Tool calls that show only in a model's messages."""

import json
import random
import shlex

import pytest

import tracekit
from tests.support.cases import RECORDINGS, found, load, spans, trail
from tests.support.layouts import assert_same, scattered, told

ANY = {"limits": {"steps": 100}, "trace": {"level": "tools"}}
USER = {"role": "user", "content": "go"}


def openai(calls):
    asked = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": '{"n": 1}'}} for id, name, _ in calls
    ]
    results = [{"role": "tool", "tool_call_id": id, "content": "Error: no" if bad else "fine"} for id, _, bad in calls]
    return [{"role": "assistant", "tool_calls": asked}], results


def anthropic(calls):
    asked = [{"type": "tool_use", "id": id, "name": name, "input": {"n": 1}} for id, name, _ in calls]
    results = [{"type": "tool_result", "tool_use_id": id, "content": "fine", "is_error": bad} for id, _, bad in calls]
    return [{"role": "assistant", "content": asked}], [{"role": "user", "content": results}]


def responses(calls):
    asked = [{"type": "function_call", "call_id": id, "name": name, "arguments": '{"n": 1}'} for id, name, _ in calls]
    output = {True: '{"error": "no"}', False: "fine"}
    return asked, [{"type": "function_call_output", "call_id": id, "output": output[bad]} for id, _, bad in calls]


def gemini(calls):
    asked = [{"functionCall": {"name": name, "args": {"n": 1}}} for _, name, _ in calls]
    results = [{"functionResponse": {"name": n, "response": {"error": "no"} if bad else "fine"}} for _, n, bad in calls]
    return [{"role": "model", "parts": asked}], [{"role": "user", "parts": results}]


def bedrock(calls):
    asked = [{"toolUse": {"toolUseId": id, "name": name, "input": {"n": 1}}} for id, name, _ in calls]
    results = [
        {"toolResult": {"toolUseId": id, "content": "fine", "status": "error" if bad else "success"}}
        for id, _, bad in calls
    ]
    return [{"role": "assistant", "content": asked}], [{"role": "user", "content": results}]


def loop(replies, shape=openai, root=True, sides="io", more="", ids="c{}{}", user=USER, at=0, stateful=False):
    """The lines for `spans` of an agent whose model asks for `a b+c!`: a, then b and c at once, of which c fails."""
    lines, history = [f"span app {at}-{at + 9000}"] * root, [user]
    for turn, reply in enumerate([*replies.split(), ""]):
        names = reply.split("+")
        asked, results = shape([(ids.format(turn, n), each[:1], "!" in each) for n, each in enumerate(names)])
        asked = asked if reply else [{"role": "assistant", "content": "done"}]
        recorded = {"i": ("input", history), "o": ("output", asked)}
        texts = [shlex.quote(f"gen_ai.{recorded[s][0]}.messages={json.dumps(recorded[s][1])}") for s in sides]
        lines.append(f"{'  ' * root}model m {at + turn * 100}-{at + turn * 100 + 50} {' '.join(texts)} {more}")
        history = results if stateful else [*history, *asked, *results]
    return "\n".join(lines) + "\n"


def marked_trail(runs):
    return " ".join(state + "!" * (status == "error") for state, status in runs.steps.select("state", "status").rows())


def test_a_recorded_loop_with_a_trace_for_each_model_call_is_one_run():
    runs = tracekit.load(RECORDINGS / "openai-sdk-retry.jsonl", "loan")
    assert marked_trail(runs) == "verify_identity pull_credit! pull_credit check_income run_risk_rules issue_decision"
    assert (found(runs), runs.runs["input_tokens"].to_list()) == ([], [2800])


@pytest.mark.parametrize(
    "options",
    [
        *({"shape": shape, "root": False} for shape in (openai, anthropic, responses, gemini, bedrock)),
        {"ids": "call_{1}"},
        {"ids": "call_{1}", "root": False},
        {"sides": "i"},
        {"sides": "i", "root": False, "more": "session.id=s"},
        {"shape": responses, "stateful": True, "root": False},
    ],
)
def test_calls_come_from_the_messages(options):
    runs = load(spans(loop("a b! b c+d", **options)), ANY)
    assert (marked_trail(runs), len(runs.runs), found(runs)) == ("a b! b c d", 1, [])


def test_without_inputs_a_call_ran_if_the_model_went_on():
    assert trail(load(spans(loop("a b", sides="o")), ANY)) == "a b"


def test_a_call_with_no_result_is_counted_and_is_no_step():
    runs = load(spans("\n".join(loop("a b").splitlines()[:-1])), ANY)
    assert trail(runs) == "a"
    assert "1 call that a model asked for" in str(runs._results.reading_notes)


def test_calls_of_one_reply_overlap():
    rules = {"transitions": {"a": ["b", "c"], "b": ["d"], "c": ["d"]}}
    assert found(load(spans(loop("a b+c d")), rules)) == []
    assert "illegal-transition b>c" in found(load(spans(loop("a b c d")), rules))


@pytest.mark.parametrize(("condition", "count"), [("args.n = 1", 0), ("args.n = 2", 1)])
def test_rules_read_arguments(condition, count):
    assert len(found(load(spans(loop("a")), {"rules": {"r": {"for": "a", "must": condition}}}))) == count


def test_the_loop_has_the_calls():
    runs = load(spans(loop("a")), ANY | {"trace": {"level": "loop"}})
    assert trail(runs) == "Idle Reasoning Action Waiting Reasoning Completion"


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (loop("a") + "  tool a 60-70", "a"),
        (loop("a b") + "  span a 60-70 error", "a! b"),
        (loop("a", root=False) + "tool a 60-70 gen_ai.tool.call.id=c00", "a"),
        (loop("a b") + loop("a b", at=1).partition("\n")[2], "a b"),
        (loop("a", root=False) + "agent x 9000-9900\n  tool z 9100-9200", "a z"),
    ],
)
def test_each_call_counts_once(tree, expected):
    assert marked_trail(load(spans(tree), ANY)) == expected


@pytest.mark.parametrize(
    "tree",
    [
        loop("a b", root=False, sides="o"),
        loop("a b", root=False, sides="i"),
        loop("a b", root=False).partition("\n")[2],
    ],
)
def test_model_calls_that_cannot_be_joined_do_not_pass(tree):
    assert "incomplete-input" in found(load(spans(tree + "tool z 9000-9100"), ANY))


def test_calls_that_nothing_names_do_not_pass():
    tree = loop("a", sides="", more="gen_ai.response.finish_reasons=tool_calls")
    assert found(load(spans(tree), ANY)) == ["incomplete-input"]


def test_interleaved_loops_with_equal_ids_stay_apart_in_any_layout(tmp_path):
    trees = [loop(f"a {name} d", root=False, user={**USER, "content": name}, at=at) for at, name in enumerate("bcef")]
    folder = scattered(spans("".join(trees)), tmp_path / "traces", random.Random(1))
    expected = told(folder, ANY)
    assert "".join(expected["steps"]["state"]) == "abdacdaedafd"
    assert_same(told(folder, ANY, memory="20kb"), expected)


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        (
            "gen_ai.completion.0.tool_calls.0.id=c gen_ai.completion.0.tool_calls.0.name=a",
            "gen_ai.prompt.0.role=tool gen_ai.prompt.0.tool_call_id=c gen_ai.prompt.0.content=fine",
        ),
        (
            """'ai.response.toolCalls=[{"toolCallId": "c", "toolName": "a", "input": "{}"}]'""",
            """'ai.prompt.messages=[{"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c"}]}]'""",
        ),
    ],
)
def test_other_dialects_show_calls(asked, answered):
    assert trail(load(spans(f"span app 0-99\n  model m 1-2 {asked}\n  model m 5-6 {answered}"), ANY)) == "a"
