"""Tables with a span, a run or a whole trace in each row."""

import json

import pandas as pd
import polars as pl
import pytest

import tracekit
from tests.support.cases import EPOCH, RECORDINGS, figures, found, trail
from tracekit.read.documents import Json
from tracekit.read.formats.cells import structure, time_in
from tracekit.read.formats.span_rows import row_span
from tracekit.read.projection import Projection

SKIPPED = "verify_identity pull_credit run_risk_rules issue_decision"
# Each span's id, parent, name, first second, and whether it failed. All last 250 ms.
SPANS = [("a1", None, "main", 0, False), ("b2", "a1", "look", 1, True), ("c3", "a1", "pay", 2, False)]


def iso(second, part=".000"):
    return f"2027-01-15T08:00:0{second}{part}Z"


def attributes(name):
    return {} if name == "main" else {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name + "_tool"}


def nested(name):
    return (
        {} if name == "main" else {"gen_ai": {"operation": {"name": "execute_tool"}, "tool": {"name": name + "_tool"}}}
    )


def respelled(name, prefix, dot):
    return {prefix + key.replace(".", dot): value for key, value in attributes(name).items()}


STORES = {
    "Logfire": lambda id, parent, name, at, failed: {
        "trace_id": "t", "span_id": id, "parent_span_id": parent, "span_name": name, "start_timestamp": iso(at),
        "duration": 0.25, "otel_status_code": "ERROR" if failed else "UNSET",
        "attributes": json.dumps(attributes(name)),
    },
    "BigQuery": lambda id, parent, name, at, failed: {
        "trace_id": "t", "span_id": id, "parent_span_id": parent, "name": name,
        "start_time": f"2027-01-15 08:00:0{at} UTC", "duration_nano": "250000000", "status": {"code": 2 * failed},
        "attributes": [{"key": key, "value": value} for key, value in attributes(name).items()],
    },
    "Databricks": lambda id, parent, name, at, failed: {
        "trace_id": "t", "span_id": id, "parent_span_id": parent, "name": name, "attributes": nested(name),
        "start_time_unix_nano": (EPOCH + at) * 10**9, "end_time_unix_nano": (EPOCH + at) * 10**9 + 250_000_000,
        "status": {"code": "STATUS_CODE_ERROR" if failed else "STATUS_CODE_OK"},
    },
    "SigNoz": lambda id, parent, name, at, failed: {
        "traceID": "t", "spanID": id, "parentSpanID": parent or "", "name": name, "timestamp": iso(at),
        "durationNano": 250_000_000, "hasError": failed, "attributes_string": attributes(name),
    },
    "Honeycomb": lambda id, parent, name, at, failed: {
        "trace.trace_id": "t", "trace.span_id": id, "trace.parent_id": parent, "name": name, "Timestamp": iso(at),
        "duration_ms": 250, "error": failed, **attributes(name),
    },
    "Elastic": lambda id, parent, name, at, failed: {
        "@timestamp": iso(at), "trace": {"id": "t"}, "parent": {"id": parent}, "labels": respelled(name, "", "_"),
        "span": {"id": id, "name": name, "duration": {"us": 250_000}},
        "event": {"outcome": "failure" if failed else "success"},
    },
    "OpenSearch": lambda id, parent, name, at, failed: {
        "traceId": "t", "spanId": id, "parentSpanId": parent, "name": name, "startTime": iso(at),
        "endTime": iso(at, ".250"), "status.code": 2 * failed, **respelled(name, "span.attributes.", "@"),
    },
}  # fmt: skip


def rows_of(store):
    return [STORES[store](*span) for span in SPANS]


def held_in(container, rows, folder):
    path = folder / f"spans.{container}"
    if container == "pandas":
        return pd.DataFrame(rows)
    if container == "csv":
        pd.json_normalize(rows, max_level=0 if "trace" not in rows[0] else None).to_csv(path)
    else:
        path.write_text("\n".join(map(json.dumps, rows)) if container == "jsonl" else json.dumps({"rows": rows}))
    return path


@pytest.mark.parametrize("container", ["jsonl", "json", "csv", "pandas"])
@pytest.mark.parametrize("store", STORES)
def test_each_store_gives_the_same_steps(store, container, tmp_path):
    runs = tracekit.load(held_in(container, rows_of(store), tmp_path))
    assert figures(runs, "total_ms") == {"look_tool": 250, "pay_tool": 250}
    assert figures(runs, "errors") == {"look_tool": 1, "pay_tool": 0}


@pytest.mark.parametrize("spell", [str.upper, lambda name: name.replace(".", " ").replace("_", " ").title()])
def test_a_table_may_respell_its_headers_and_have_decimal_commas(spell, tmp_path):
    table = pd.DataFrame(rows_of("Honeycomb")).assign(duration_ms=250.5).rename(columns=spell)
    table.to_csv(tmp_path / "spans.csv", sep=";", decimal=",")
    assert figures(tracekit.load(tmp_path), "total_ms") == {"look_tool": 250.5, "pay_tool": 250.5}


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("mlflow-skipped.json", 1500),
        ("mlflow-skipped.csv.gz", 1500),
        ("langsmith-runs-skipped.jsonl", 1500),
        ("phoenix-skipped.csv.gz", 600),
        ("phoenix-skipped.parquet", 600),
        ("clickhouse-skipped.parquet", 600),
    ],
)
def test_a_recording_shows_the_skipped_step(name, tokens):
    runs = tracekit.load(RECORDINGS / name, "loan")
    assert (trail(runs), found(runs)) == (SKIPPED, ["illegal-transition pull_credit>run_risk_rules"])
    assert runs.runs["input_tokens"].to_list() == [tokens]


@pytest.mark.parametrize(
    "frame",
    [
        lambda: pl.scan_parquet(RECORDINGS / "clickhouse-skipped.parquet"),
        lambda: pd.read_csv(RECORDINGS / "phoenix-skipped.csv.gz", index_col=0, parse_dates=["start_time"]),
        lambda: pd.read_csv(RECORDINGS / "mlflow-skipped.csv.gz").drop(columns="trace"),
        lambda: pd.read_json(RECORDINGS / "langsmith-runs-skipped.jsonl", lines=True),
    ],
)
def test_a_data_frame_is_read_as_its_file_is(frame):
    assert trail(tracekit.load(frame(), "loan")) == SKIPPED


def test_langsmith_runs_may_be_nested_and_a_root_alone_is_incomplete():
    runs = [json.loads(line) for line in (RECORDINGS / "langsmith-runs-skipped.jsonl").read_text().splitlines()]
    (root,) = (run for run in runs if not run["parent_run_id"])
    children = [run | {"parent_run_id": None, "trace_id": None} for run in runs if run is not root]
    root["child_run_ids"] = [run["id"] for run in children]
    whole = tracekit.load(root | {"child_runs": children})
    assert (trail(whole), found(whole)) == (SKIPPED, [])
    assert "incomplete-input" in found(tracekit.load(root))


@pytest.mark.parametrize("container", ["jsonl", "csv", "pandas"])
@pytest.mark.parametrize(("column", "fields"), [("state", {}), ("doing", {"state": "doing"})])
def test_events_with_the_columns_of_a_span_are_events(column, fields, container, tmp_path):
    rows = [row | {column: state} for row, state in zip(rows_of("SigNoz"), "abc", strict=True)]
    assert trail(tracekit.load(held_in(container, rows, tmp_path), fields=fields)) == "a b c"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"durationNano": None, "duration": 5}, "no unit"),
        ({"timestamp": "03/04/2027 08:00"}, "no clear time"),
        ({"attributes_string": '{"gen_ai.tool.na'}, "not a whole object"),
        ({"spanID": ""}, "no id"),
    ],
)
def test_a_row_that_cannot_be_read_is_a_finding(damage, words, tmp_path):
    rows = rows_of("SigNoz")
    rows[1] |= damage
    findings = tracekit.load(held_in("csv", rows, tmp_path)).findings
    assert findings.select("check", "line").rows() == [("unreadable-record", 3)]
    assert words in findings["message"][0]


@pytest.mark.parametrize(
    "held",
    [
        {"None": None, "True or False": [True, False, 1.5, ""]},
        [{"it's": 'a "word"'}],
        {"path": "a\\b\n"},
        {1: ("a", "b")},
    ],
)
def test_a_cell_may_be_spelled_as_python_prints_it(held):
    assert structure(repr(held)) == held


def test_members_and_elements_that_begin_alike_keep_their_own_lines():
    first, second = (json.dumps(["x" * 100, end]) for end in "ab")
    document = Json(f'{{"a": {first},\n"b": {second},\n"c": [\n1,\n[\n1],\n\n1]}}'.encode(), 1)
    assert document.member("b").line == 2
    assert [each.line for each in document.each("c")] == [4, 5, 8]


@pytest.mark.parametrize("path", ["order", "order.id", "order.$", "order.lines.0.sku"])
def test_a_part_of_a_nested_attribute_is_kept_if_it_is_named(path):
    order = {"id": 1, "$": 2, "lines": [{"sku": 3}]}
    row = {"trace_id": "t", "span_id": "a", "start_time": iso(0), "attributes": {"order": order, "other": 4}}
    kept = row_span(row, 1, Projection(frozenset(), frozenset({path}), frozenset(), "")).attributes
    assert path in kept
    assert "other" not in kept


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("T08:00:07Z", 0),
        (" 08:00:07.5+00:00", 500_000_000),
        ("T08:00:07.000000012", 12),
        ("T09:00:07.25+01:00", 250_000_000),
    ],
)
def test_a_time_keeps_its_nanoseconds(text, part):
    assert time_in("2027-01-15" + text) == (EPOCH + 7) * 10**9 + part
