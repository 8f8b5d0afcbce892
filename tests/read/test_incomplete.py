"""Replies that leave something out, and the files of a folder that give no run."""

import json
import os
import sys

import pytest

import tracekit
from tests.support.cases import RECORDINGS, calls, events, figures, found, trail

TIMES = {"startTime": "2027-01-15T08:00:00Z", "endTime": "2027-01-15T08:00:01Z"}
OTLP = {"resourceSpans": [request["resourceSpans"][0] for request in calls("a 0-10")]}
STARTED = {"eventTime": TIMES["startTime"], "workflowExecutionStartedEventAttributes": {"workflowType": {"name": "w"}}}


def langfuse(page, pages):
    observation = {"id": str(page), "traceId": "t", "type": "TOOL", "name": "a", **TIMES}
    return {"data": [observation], "meta": {"page": page, "totalPages": pages}}


def span(number):
    return {"traceId": "t", "spanId": str(number), "parentSpanId": "", "name": "a", **TIMES}


def phoenix(number, cursor):
    return {"data": [span(number)], "next_cursor": cursor}


def elastic(number, total, **more):
    return {"hits": {"total": {"value": total}, "hits": [{"_source": span(number)}]}, **more}


def langsmith(number, cursor):
    run = {"id": str(number), "name": "a", "run_type": "tool", "start_time": TIMES["startTime"]}
    return {"runs": [run], "cursors": {"next": cursor}}


def folder_of(folder, files):
    for name, content in files.items():
        lines = [content] if isinstance(content, str) else map(json.dumps, content)
        (folder / name).write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize(
    ("replies", "is_whole"),
    [
        ([langfuse(1, 1)], True),
        ([langfuse(1, 3), langfuse(3, 3), langfuse(3, 3)], False),
        ([langfuse(2, 2)], False),
        ([langfuse(2, 2), langfuse(1, 2)], True),
        ([phoenix(1, "x")], False),
        ([phoenix(1, "x"), phoenix(2, None)], True),
        ([phoenix(1, "x"), {"data": [], "next_cursor": None}], True),
        ([phoenix(1, "x"), langsmith(2, None)], False),
        ([langsmith(1, "x"), langsmith(2, None)], True),
        ([elastic(1, 2)], False),
        ([elastic(1, 2), elastic(2, 2)], True),
        ([elastic(1, 1, timed_out=True)], False),
        ([elastic(1, 1, _shards={"failed": 1})], False),
        ([{"trace": OTLP, "status": "PARTIAL"}], False),
        ([{"trace": OTLP, "status": "COMPLETE"}], True),
        ([{"result": OTLP}, {"error": {"httpCode": 500, "message": "timed out"}}], False),
        ([OTLP, {"history": {"events": [STARTED]}, "nextPageToken": "x"}], False),
    ],
)
@pytest.mark.parametrize("in_one_file", [True, False])
def test_a_reply_must_be_whole(replies, is_whole, in_one_file, tmp_path):
    files = {"all.jsonl": replies} if in_one_file else {f"{at}.json": [each] for at, each in enumerate(replies)}
    assert found(tracekit.load(folder_of(tmp_path, files))) == ([] if is_whole else ["incomplete-input"])


@pytest.mark.parametrize(
    ("name", "content", "is_trace"),
    [
        ("x.json", [{"export": {"list": [{"span_id": "1", "parent": None, "label": "pay"}]}}], True),
        ("x.jsonl", [{"run_id": "1", "ts": 5, "action": "pay"}], True),
        ("x.json", [{"turns": [{"from": "human", "value": "hi"}, {"from": "gpt", "value": "hello"}]}], True),
        ("x.csv", "Span ID,Parent ID,Label\n1,,pay", True),
        ("x.log", "{\n  traceId: 'a',\n  parentId: undefined,\n  name: 'pay',\n  duration: 5\n}", True),
        ("package.json", [{"name": "agent", "type": "module", "scripts": {"start": "node ."}}], False),
        ("truth.json", [{"ok.jsonl": {"trace_id": "t", "spans": 6, "tool_calls": ["pay"]}}], False),
        ("config.json", [{"model": "m", "prompt": {"role": "system", "content": "Be brief."}}], False),
        ("health.jsonl", [{"ts": 5, "path": "/health", "status": 200, "request_id": "1"}], False),
        ("app.jsonl", [{"ts": 5, "level": "info", "trace_id": "t", "span_id": "1", "event": "ping"}], False),
        ("prices.csv", "model,price\nm,1", False),
    ],
)
def test_a_file_that_gives_no_run_is_named(name, content, is_trace, tmp_path):
    runs = tracekit.load(folder_of(tmp_path, {"run.jsonl": events("a b"), name: content}))
    place = str(tmp_path / name)
    assert runs.findings.select("check", "file").rows() == [("incomplete-input", place)] * is_trace
    assert (f"no run was read from {place}" in runs.notes) != is_trace


def test_an_error_among_events_is_only_a_line_of_the_log(tmp_path):
    assert found(tracekit.load(folder_of(tmp_path, {"run.jsonl": [*events("a"), {"error": "no disk"}]}))) == []


@pytest.mark.parametrize(
    ("parents", "is_partial"),
    [(["", "0", "0"], False), (["gone", "0", "0"], False), (["gone", "gone"], True), (["", "gone", "lost"], True)],
)
def test_a_trace_that_lacks_parent_spans_is_noted(parents, is_partial, tmp_path):
    files = {f"{at}.json": [span(at) | {"parentSpanId": parent}] for at, parent in enumerate(parents)}
    notes = tracekit.load(folder_of(tmp_path, files)).notes
    assert any("parent spans are missing from 1 trace" in note for note in notes) == is_partial


@pytest.mark.parametrize(
    ("root", "is_whole"),
    [
        ({"total_tokens": 15}, False),
        ({"total_tokens": "15"}, False),
        ({"total_tokens": "0"}, True),
        ({"total_tokens": None}, True),
        ({"total_tokens": 15, "run_type": "llm"}, True),
        ({"total_tokens": 15, "extra": {"metadata": {"usage_metadata": {"total_tokens": 15}}}}, True),
    ],
)
def test_the_tokens_of_a_langsmith_root_show_that_it_has_children(root, is_whole, tmp_path):
    (other,) = langsmith(1, None)["runs"]
    runs = tracekit.load(folder_of(tmp_path, {"runs.jsonl": [other, other | {"id": "2", "run_type": "chain"} | root]}))
    assert found(runs) == ([] if is_whole else ["incomplete-input"])


def test_an_mlflow_trace_says_how_many_spans_it_has(tmp_path):
    trace = json.loads((RECORDINGS / "mlflow-skipped.json").read_text())
    trace["data"]["spans"].pop()
    assert found(tracekit.load(folder_of(tmp_path, {"trace.json": [trace]}))) == ["incomplete-input"]


@pytest.mark.parametrize(("severity", "shown"), [("error", ["error"]), ("warning", ["warning"]), ("off", [])])
def test_the_check_can_be_set(severity, shown, tmp_path):
    rules = {"states": {"a": {}}, "checks": {"incomplete-input": severity}}
    assert (
        tracekit.load(folder_of(tmp_path, {"page.json": [langfuse(1, 2)]}), rules).findings["severity"].to_list()
        == shown
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_dangling_link_is_counted_and_a_name_may_hold_any_byte(tmp_path):
    (tmp_path / "gone.jsonl").symlink_to(tmp_path / "nowhere")
    runs = tracekit.load(folder_of(tmp_path, {os.fsdecode(b"caf\xe9.json"): [["a", "c"]]}), {"a": ["b"], "b": ["c"]})
    assert runs.findings["file"].to_list() == [f"{tmp_path}/caf\\xe9.json"]
    assert "skipped 1 link to a file that is gone" in runs.notes


def test_a_nexus_operation_is_a_step(tmp_path):
    at = {"eventTime": TIMES["endTime"]}
    opened = at | {"eventId": 5, "nexusOperationScheduledEventAttributes": {"operation": "refund"}}
    failed = at | {"eventId": 6, "nexusOperationTimedOutEventAttributes": {"scheduledEventId": 5}}
    runs = tracekit.load(folder_of(tmp_path, {"history.json": [{"events": [STARTED, opened, failed]}]}))
    assert (trail(runs), figures(runs, "errors")) == ("refund", {"refund": 1})


@pytest.mark.parametrize(
    ("key", "cost"), [("cache_read_input_tokens", 0.03), ("input_cached_tokens", 0.03), ("input_cache_creation", 0.375)]
)
def test_langfuse_cache_tokens_are_priced_as_such(key, cost, tmp_path):
    reply = langfuse(1, 1)
    usage = {"model": "claude-sonnet-4-5", "usageDetails": {key: 100_000}}
    reply["data"].append(reply["data"][0] | {"id": "2", "type": "GENERATION", **usage})
    assert tracekit.load(folder_of(tmp_path, {"page.json": [reply]})).runs["cost"].sum() == pytest.approx(cost)
