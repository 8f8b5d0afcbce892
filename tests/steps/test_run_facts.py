"""Lost results, limits and the schemas of calls, as they reach the rules."""

import json
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from tests.support.conversations import selected, written
from tracekit.cli import main
from tracekit.conditions.names import LIMIT, LOST, SCHEMA
from tracekit.execute import decode

PAY = {"name": "pay", "parameters": {"type": "object"}}
OBJECT = '{"type":"object"}'
USER, DONE = {"role": "user", "content": "go"}, {"role": "assistant", "content": "done"}


def values(folder, records, path):
    steps = selected(written(folder, records), [path], level="spans").steps
    return steps["$" + path].drop_nulls().to_list()


def ask(name, **args):
    return {"role": "assistant", "tool_calls": [{"id": name, "function": {"name": name, "arguments": args}}]}


def call(name):
    return [ask(name), {"role": "tool", "tool_call_id": name, "content": "ok"}]


def trace(*spans):
    """Each span's attributes, one after the other in one agent."""

    def span(number, attributes):
        return {
            "traceId": "a" * 32,
            "spanId": f"{number + 1:016x}",
            "parentSpanId": f"{1:016x}" if number else "",
            "name": "span",
            "startTimeUnixNano": 10**18 + 10**9 * number,
            "endTimeUnixNano": 10**18 + 10**9 * (number or 99) + 10**8,
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    listed = [span(*each) for each in enumerate([{"openinference.span.kind": "AGENT"}, *spans])]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}]


def model(asked=None, more=()):
    asks = {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name": asked} if asked else {}
    return {"openinference.span.kind": "LLM", **asks, **dict(more)}


def tool(name):
    return {"openinference.span.kind": "TOOL", "tool.name": name}


@pytest.mark.parametrize(
    ("messages", "lost"),
    [
        ([*call("bill"), ask("pay"), DONE], ["", "pay", ""]),
        ([*call("bill"), ask("pay")], ["", ""]),
        ([*call("bill"), ask("pay"), USER, DONE], ["", ""]),
        ([*call("bill"), ask("pay", run_in_background=True), DONE], ["", "", ""]),
        ([*call("bill"), ask("final_answer"), DONE], ["", "", ""]),
        ([ask("pay"), DONE], [""]),
    ],
)
def test_lost_results_in_transcripts(tmp_path, messages, lost):
    assert values(tmp_path, [{"messages": [USER, *messages]}], LOST) == lost


ANSWERED = {"llm.input_messages.0.message.role": "tool", "llm.input_messages.0.message.content": "no such tool"}


@pytest.mark.parametrize(
    ("spans", "lost"),
    [
        ([model("pay"), model()], ["", "pay", ""]),
        ([model("pay"), model(more=ANSWERED)], ["", ""]),
        ([model("pay"), model(), tool("pay")], ["", ""]),
        ([model("transfer_to_sales"), model()], ["", "", ""]),
    ],
)
def test_lost_results_in_spans(tmp_path, spans, lost):
    assert values(tmp_path, trace(model("bill"), tool("bill"), *spans), LOST) == lost


@pytest.mark.parametrize(
    ("spans", "limits"),
    [
        ([model(more={"llm.finish_reason": "length"})], ["tokens"]),
        ([model(more={"llm.finish_reason": "length"}), model()], [""]),
        ([], []),
        ([model("pay")], []),
        ([model("final_answer"), tool("final_answer")], [""]),
        ([{"exception.type": "GraphRecursionError"}] * 2, ["steps"]),
        ([{"exception.type": "GraphRecursionError"}], ["steps"]),
        ([{"exception.message": "UsageLimitExceeded: Exceeded the total_tokens_limit of 9"}], ["tokens"]),
    ],
)
def test_limits_in_spans(tmp_path, spans, limits):
    assert values(tmp_path, trace(model("bill"), tool("bill"), *spans), LIMIT) == limits


@pytest.mark.parametrize(
    ("tools", "schemas"),
    [
        ([{"type": "function", "function": PAY}], [OBJECT, "absent"]),
        ([{"name": "pay"}], ["{}", "absent"]),
        ([PAY, {"type": "mcp", "server_label": "shop"}], [OBJECT]),
        ([PAY, {"name": "ToolSearch"}], [OBJECT]),
        ([], []),
    ],
)
def test_schemas_in_transcripts(tmp_path, tools, schemas):
    assert values(tmp_path, [{"tools": tools, "messages": [USER, *call("pay"), *call("undo")]}], SCHEMA) == schemas


@pytest.mark.parametrize(
    ("offer", "schemas"),
    [
        ({"gen_ai.tool.definitions": json.dumps([PAY])}, [OBJECT, "absent"]),
        ({"llm.tools.0.tool.json_schema": json.dumps(PAY)}, [OBJECT]),
        ({"llm.request.functions.0.name": "pay", "llm.request.functions.0.parameters": OBJECT}, [OBJECT]),
        ({"gen_ai.tool.definitions": json.dumps([PAY])[:-5]}, []),
    ],
)
def test_schemas_in_spans(tmp_path, offer, schemas):
    spans = trace(model("pay", offer), tool("pay"), model("undo", offer), tool("undo"), tool("log"))
    assert values(tmp_path, spans, SCHEMA) == schemas


def test_a_result_in_a_record_of_the_harness_is_not_lost(tmp_path):
    meta = {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "bill", "content": "ok"}]}
    messages = [USER, ask("bill"), result, ask("pay"), meta, DONE]
    records = [{"type": each["role"], "message": each, "isMeta": each is meta} for each in messages]
    assert values(tmp_path, records, LOST) == ["", ""]


def facts(path, name):
    return selected(path, [name]).activities["$" + name].drop_nulls().to_list()


def tau(*messages, **more):
    return {"task_id": 1, "traj": [USER, *call("bill"), *messages], **more}


def claude(*messages):
    return [{"type": each["role"], "message": {"content": "", **each}} for each in messages]


CUT = DONE | {"stop_reason": "max_tokens"}


@pytest.mark.parametrize(
    ("records", "limits"),
    [
        ([tau(termination_reason="max_steps")], ["steps"]),
        ([tau(termination_reason="user_stop")], [""]),
        ([tau(DONE, USER | {"content": "Thanks ###STOP###"})], [""]),
        ([tau(*call("transfer_to_human_agents"))], [""]),
        ([tau(DONE, USER)], []),
        ([{"messages": [USER, *call("bill"), DONE]}], [""]),
        ([{"messages": [USER, *call("bill")]}], []),
        ([{"messages": [USER], "choices": [{"message": DONE, "finish_reason": "length"}]}], ["tokens"]),
        (claude(USER, CUT), ["tokens"]),
        (claude(USER, CUT, USER), []),
        (claude(USER, CUT, USER, DONE), [""]),
        ([*claude(USER, DONE), {"type": "result", "subtype": "error_max_turns"}], ["steps"]),
        ([*claude(USER, DONE), {"type": "result", "subtype": "error_max_turns"}, *claude(USER, DONE)], [""]),
        ([{"trajectory": [{"action": "ls"}], "history": [], "info": {"exit_status": "exit_cost"}}], ["cost"]),
        ([{"trajectory": [{"action": "ls"}], "history": [], "info": {"exit_status": "submitted"}}], [""]),
        ([{"trajectory": [{"action": "ls"}], "history": [], "info": {}}], []),
    ],
)
def test_limits_in_transcripts(tmp_path, records, limits):
    assert facts(written(tmp_path, records), LIMIT) == limits


@pytest.mark.parametrize(
    ("last", "limits"),
    [([model()], ["steps"]), ([model(), {}, tool("final_answer")], [""])],
    ids=["a forced answer", "a plan, and then a step"],
)
def test_smolagents_runs_out_of_steps_without_an_error(tmp_path, last, limits):
    records = trace({}, model("bill"), tool("bill"), *last)
    agent, step, *others = records[0]["resourceSpans"][0]["scopeSpans"][0]["spans"]
    agent["attributes"].append({"key": "smolagents.max_steps", "value": {"intValue": 1}})
    for span in others[:2]:
        span["parentSpanId"] = step["spanId"]
    assert facts(written(tmp_path, records), LIMIT) == limits


@pytest.mark.parametrize(
    ("level", "form", "name", "flags", "found"),
    [
        ("tools", "csv", LOST, [], ["undo", "undo"]),
        ("loop", "jsonl", LOST, [], ["undo", "undo"]),
        ("spans", "parquet", LOST, [], ["undo", "undo"]),
        ("tools", "parquet", LIMIT, [], ["tokens"]),
        ("loop", "csv", LIMIT, [], ["tokens"]),
        ("tools", "jsonl", SCHEMA, ["--content"], [OBJECT, "absent"]),
        ("tools", "jsonl", SCHEMA, [], []),
    ],
)
def test_the_facts_survive_convert(tmp_path, level, form, name, flags, found):
    messages = [USER, *call("pay"), *call("bill"), ask("undo"), ask("undo"), CUT]
    source, table = written(tmp_path, [{"tools": [PAY], "messages": messages}]), tmp_path / f"steps.{form}"
    with patch.object(decode, "data_paths", lambda _: [name]):
        result = CliRunner().invoke(main, ["convert", str(source), "--level", level, "-o", str(table), *flags])
    assert result.exit_code == 0, result.output
    assert list(filter(None, facts(table, name))) == found
