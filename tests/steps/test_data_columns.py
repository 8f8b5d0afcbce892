"""Every reader gives a path the value that `values.value_at` does."""

import json

import polars as pl
import pytest

from tests.support.cases import found, load, spans
from tracekit.api.rules import machines_of
from tracekit.conditions.names import ARGS_GAP
from tracekit.execute.decode import projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.read.projection import Projection, roots
from tracekit.rules.keys import Trace
from tracekit.steps.events.fields import describe_events
from tracekit.steps.spans.describe import attribute_keys, describe_spans
from tracekit.steps.spans.traces import span_activities
from tracekit.values import as_text, canonical, value_at, well_formed

NUMBERS = ["18446744073709551617", "1" + "0" * 50, "1e5", "1E-7", "0.0000001", "1e21", "1e400", "1e-400", "-0.0"]
NUMBERS += ["0.1000000000000000000001", "0.30000000000000004", "9007199254740993.0", "1.2345678901234567891e-9"]
TEXTS = [
    r'"C:\\new\\x"',
    r'"\t\r\b\f\/"',
    '"007"',
    '"1e5"',
    '"null"',
    r'"l\u00f6schen \"\\\n\u0001"',
    r'"half \ud83d"',
    r'"\ud83d\ude00"',
]
ARGUMENTS = [
    *(f'{{"a": {value}}}' for value in [*NUMBERS, *TEXTS, "true", "null"]),
    *(f'{{"a": [1, {{"b": {value}}}]}}' for value in NUMBERS),
    *(json.dumps({key: 1, "a": {key: 2}}) for key in ["x y", "it's", 'q"', "b\\", "größe", "a/b", "0", "-1", "*"]),
    *(json.dumps({"a": value}) for value in [[], [1], [1, 2, 3], '{"b": 1e5}', json.dumps([{"b": '{"c": 7}'}])]),
    '{"a.b": 1, "a": {"b": 2}}',
    '{"a": {"b.c": 1}}',
    '{"a.0": 1}',
]
KEYS = ["a", "a.b", "a.b.c", "a.0", "a.-1", "a.-2", "a.-1.b", "a.0.b.c", "x y", "it's", 'q"', "b\\", "a.größe"]
PATHS = ["args", *(f"args.{key}" for key in [*KEYS, "a/b", "0", "-1", "*"])]


def event(arguments):
    return f'{{"state": "t", "args": {arguments}}}'


def chat(arguments):
    call = f'{{"type": "tool_use", "id": "c", "name": "t", "input": {arguments}}}'
    result = '{"type": "tool_result", "tool_use_id": "c", "content": "ok"}'
    return f'[{{"role": "assistant", "content": [{call}]}}, {{"role": "user", "content": [{result}]}}]'


def span(arguments, key="gen_ai.tool.call.arguments"):
    [request] = spans("tool t 0-1")
    own = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    own["attributes"].append({"key": key, "value": {"stringValue": arguments}})
    return json.dumps(request)


def wrapped_span(arguments):
    return span(f'{{"inputs": {arguments}}}', "traceloop.entity.input")


def described(tmp_path, lines, paths):
    (file := tmp_path / "trace.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
    diagnostics = ReadDiagnostics([str(file)])
    projection = Projection(attribute_keys(paths, loop=False), roots(paths), frozenset(), "")
    frames = [
        describe_spans(rows, paths) if kind == "spans" else describe_events(rows, Trace(), paths, diagnostics)
        for kind, rows in Inputs.of(file).read(projection, diagnostics, None)
    ]
    assert not diagnostics.faults
    return pl.concat(frames), diagnostics


@pytest.mark.parametrize(("write", "copies"), [(event, 1), (event, 30), (chat, 1), (span, 1), (wrapped_span, 1)])
def test_a_path_has_one_value_in_every_reader(tmp_path, write, copies):
    rows, _ = described(tmp_path, [write(each) for each in ARGUMENTS] * copies, PATHS)
    rows = rows.filter(label="t").sort("line").head(len(ARGUMENTS))
    for arguments, row in zip(ARGUMENTS, rows.rows(named=True), strict=True):
        for path in PATHS:
            expected = well_formed(as_text(value_at(arguments, path.split(".")[1:])))
            assert well_formed(canonical(row["$" + path])) == well_formed(canonical(expected)), (arguments, path)


@pytest.mark.parametrize("before", [0, 3000])
def test_a_backslash_is_kept_in_a_file_with_no_long_number(tmp_path, before):
    rows, _ = described(tmp_path, [event("{}")] * before + [event(r'{"a": "C:\\new"}')], ["args.a"])
    assert rows["$args.a"].drop_nulls().to_list() == ["C:\\new"]


def lines_of(tree):
    return [json.dumps(each) for each in spans(tree)]


ASKED = "llm.output_messages.0.message.tool_calls.0.tool_call"
REQUEST = f"model m 0-1 {ASKED}.id=c {ASKED}.function.arguments={{}}"


@pytest.mark.parametrize(
    ("lines", "gap"),
    [
        (lines_of("tool t 0-1"), "absent"),
        ([span("__REDACTED__", "input.value")], "absent"),
        *(([span(text)], "cut") for text in ['{"a": "rm -', '{"a": {"b": 1}', "{'a': 'rm", '["a", "b', "{"]),
        *(([span(text)], None) for text in ["{}", "", '{"a": NaN}', "ls", "[ -f x ] && ls", "{'a': 1}"]),
        (lines_of("tool t 0-9 args={}\n  tool t 1-2"), None),
        (lines_of(f"agent a 0-9\n  {REQUEST}\n  tool t 2-3 gen_ai.tool.call.id=c"), None),
        ([chat("null")], None),
        ([chat(json.dumps('{"a": "rm -'))], "cut"),
    ],
)
def test_a_tool_span_says_why_its_arguments_cannot_be_judged(tmp_path, lines, gap):
    rows, diagnostics = described(tmp_path, lines, ["args.a", ARGS_GAP])
    activities = span_activities(rows, Trace(), diagnostics)
    assert activities.filter(role="tool")["$?args"].to_list() == [gap]
    assert activities["$?args"].count() == (gap is not None)


def test_an_event_never_lacks_its_arguments(tmp_path):
    rows, _ = described(tmp_path, ['{"state": "t", "?args": "cut"}', event('"{"')], [ARGS_GAP])
    assert rows["$?args"].to_list() == [None, None]


def test_traces_with_counted_attempts_are_in_order_of_time(tmp_path):
    later, earlier = (json.dumps(each) for each in spans("tool b 50-60 tracekit.attempt=2; tool a 0-10"))
    for first, second in (("1", "2"), ("2", "1")):
        lines = [later.replace("0" * 31 + "1", "e" * 31 + first), earlier.replace("0" * 31 + "2", "e" * 31 + second)]
        rows, diagnostics = described(tmp_path, lines, [])
        assert span_activities(rows, Trace(), diagnostics)["label"].to_list() == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("lines", "statuses", "findings"),
    [
        ("started:a started:a completed:a completed:a", ["ok", "ok"], ["duplicate-effect a"]),
        ("started:a completed:a started:a completed:a", ["ok", "ok"], ["duplicate-effect a"]),
        ("started:a started:b failed:a completed:b", ["error", "ok"], []),
    ],
)
def test_two_steps_with_one_id_both_count(lines, statuses, findings):
    records = [
        {"tracekit_record": 1, "run_id": "r", "ts": second, "type": f"node.{kind}", "node": node, "step_id": 1}
        | {"args": {"v": 1}}
        for second, (kind, node) in enumerate((each.split(":") for each in lines.split()), 1_800_000_000)
    ]
    runs = load(records, "states: {a: {once_per: args.v}, b: {}}")
    assert (runs.steps["status"].to_list(), found(runs)) == (statuses, findings)


@pytest.mark.parametrize(
    ("metadata", "thread"),
    [
        ('{"thread_id": "t", "other": {"thread_id": "inner"}}', "t"),
        ('{"other": {"thread_id": "inner"}}', None),
        ('{"thread_id": 18446744073709551617}', "18446744073709551617"),
        ('{"thread_id": true}', "true"),
        (r'{"\u0074hread_id": "\u00e9"}', "é"),
        ('{"thread_id": "t"', None),
        ('["thread_id"]', None),
        ("", None),
    ],
)
def test_odd_metadata_leaves_that_of_other_spans_alone(tmp_path, metadata, thread):
    lines = [span("{}"), span(metadata, "metadata"), span('{"thread_id": "last"}', "metadata")]
    rows, _ = described(tmp_path, lines, [])
    assert rows["conversation"].to_list() == [None, thread, "last"]


@pytest.mark.parametrize(
    ("name", "paths", "is_read"),
    [("tools", (), False), ("Flow.pay", (), True), ("tools", ("args",), True), ("tools", ("input.value",), True)],
)
def test_an_input_is_read_only_if_a_path_or_a_role_may_need_it(tmp_path, name, paths, is_read):
    (file := tmp_path / "trace.jsonl").write_text(json.dumps(spans(f"span {name} 0-1 input.value=x")[0]))
    projection = projection_for(machines_of(["loan"], {}), OutputNeeds(by=paths))
    [batch] = Inputs.of(file).read(projection, ReadDiagnostics([str(file)]), None)
    assert ("@input.value" in batch.rows.columns) == is_read
