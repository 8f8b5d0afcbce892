import json
import shutil

import polars as pl
import pytest

import tracekit
from tests.support.cases import ABC, RECORDINGS, SAMPLES, calls, events, found, spans
from tracekit.batch.privacy import private_fields
from tracekit.read.fields import SYNONYMS
from tracekit.rulefiles.load import load_machine
from tracekit.rulefiles.locate import bundled

FORMS = ["jsonl", "csv", "parquet"]


def assert_lints_the_same(cli, traces, rules, form):
    content = ["--content"] * bool(private_fields(load_machine(rules)))
    assert cli("convert", traces, "--rules", rules, *content, "-o", f"out.{form}").exit_code == 0
    before, after = tracekit.load(traces, rules), tracekit.load(f"out.{form}", rules)
    for frame in ("findings", "runs", "steps", "transitions"):
        rounded = (
            getattr(runs, frame).with_columns(pl.col(pl.Float64).round(6)).to_dicts() for runs in (before, after)
        )
        assert next(rounded) == next(rounded), frame
    return found(after)


@pytest.mark.parametrize(("number", "name"), list(enumerate(bundled())))
def test_every_sample_lints_the_same_when_converted(folder, cli, number, name):
    assert assert_lints_the_same(cli, SAMPLES / name, name, FORMS[number % 3])


@pytest.mark.parametrize("form", FORMS)
def test_nested_steps_faults_and_awkward_names_are_kept(folder, cli, form):
    tree = """
    agent m 0-900 error
      model gpt-4o 0-5 in=100
      tool d 10-500
        model gpt-4o 11-15 in=1000
        tool '=y ' 20-30 args='{"n": "9;=1"}'
        tool x 40-50
      model gpt-4o 600-700 in=10
    agent m 1000-1900
      model m 1000-1100 in=5
    """
    folder("in/t.jsonl", spans(tree))
    folder("in/cut.jsonl", '{"state": "d')
    folder("inner.yaml", "transitions: {x: ['=y ']}\nlimits: {tokens: 500}")
    folder(
        "r.yaml",
        "final: d\nlimits: {tokens: 1105}\nstates: {d: {tools: x, machine: inner.yaml}, '=y ': {when: 'args.n = 1'}}",
    )
    checks = {each.split()[0] for each in assert_lints_the_same(cli, "in", "r.yaml", form)}
    assert checks >= {
        "forbidden-tool",
        "guard-failed",
        "over-budget",
        "failed-run",
        "unfinished-run",
        "unreadable-record",
    }


@pytest.mark.parametrize("rules", ["agent-loop", "loan"])
def test_parallel_calls_and_the_loop_are_kept(folder, cli, rules):
    assert_lints_the_same(cli, RECORDINGS / "adk-parallel-legacy.jsonl", rules, "jsonl")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", ["lifecycle", "span", "guard"])
def test_a_step_that_never_ended_is_no_success_in_the_table_either(folder, cli, source, form):
    rules = folder("r.yaml", "{transitions: {a: [b]}, states: {a: {followed_by: b}}}")
    if source == "lifecycle":
        marks = [("started", "a"), ("completed", "a"), ("started", "b")]
        folder("t.jsonl", [{"type": f"node.{kind}", "node": node, "ts": at} for at, (kind, node) in enumerate(marks)])
    elif source == "span":
        shared = {"traceId": "1" * 32, "attributes": {"tracekit.role": "tool"}}
        ended = {"spanId": "a" * 16, "name": "a", "startTimeUnixNano": 10**18, "endTimeUnixNano": 10**18 + 10**8}
        folder("t.jsonl", [shared | ended, shared | {"spanId": "b" * 16, "name": "b", "startTimeUnixNano": 2 * 10**18}])
    else:
        guard = tracekit.Guard(rules, record="t.jsonl")
        with guard.step("a"):
            pass
        guard.step("b").__enter__()
    assert assert_lints_the_same(cli, "t.jsonl", rules, form) == ["missing-follow-up a", "unfinished-run b"]
    assert tracekit.load(f"out.{form}", rules).steps.select("status", "end").row(-1) == ("ok", None)


def test_the_table_has_a_row_for_each_step_and_no_content_unless_asked(folder, cli):
    folder("t.jsonl", calls("""a 0-5 args='{"card": 4}', b 10-20"""))
    rows = list(map(json.loads, cli("convert", "t.jsonl").stdout.splitlines()))
    assert [(row["tracekit_format"], row["state"], row["duration_ms"]) for row in rows] == [(1, "a", 5), (1, "b", 10)]
    assert "card" not in str(rows)
    cli("convert", "t.jsonl", "--content", "-o", "all.parquet")
    assert found(tracekit.load("all.parquet", {"states": {"a": {"when": "args.card = 5"}}})) == ["guard-failed a"]


def test_a_csv_reads_back_whatever_its_names(folder, cli):
    header = ",".join(sorted({name for names in SYNONYMS.values() for name in names}))
    names = ["=1+1", "-1", "a\r\nb", 'a\n"\nb', "\0", "a\x85", "a\x9f;", "1,5", "1.000,5", "007", " ", "x" * 200_000]
    records = [
        {"run": name, "state": name, "actor": name, "event": name, "ts": 1, "args": {"k": name}}
        for name in (f"a\n{header}\nb", *names)
    ]
    rules = folder("r.yaml", "rules: {r: {for: '*', must: args.k = 1 or run = 1 or actor = 1 or event = 1}}")
    assert assert_lints_the_same(cli, folder("t.jsonl", records), rules, "csv")
    assert assert_lints_the_same(
        cli, folder("t.jsonl", [each for each in records if "," in each["run"][:6]]), rules, "csv"
    )


def test_a_newer_format_is_refused_and_a_damaged_row_is_a_finding(folder, cli):
    rows = list(map(json.loads, cli("convert", folder("t.jsonl", events("a b c"))).stdout.splitlines()))
    assert "upgrade" in cli("stats", folder("new.jsonl", [row | {"tracekit_format": 2} for row in rows])).stderr
    damaged = folder("bad.jsonl", [*rows, rows[0] | {"run": "other", "detail": "{oops"}])
    assert found(tracekit.load(damaged, ABC)) == ["unreadable-record"]


def test_inspect_names_the_format_framework_levels_and_skips(folder, cli):
    folder("in/notes.txt", "hello")
    shutil.copy(SAMPLES / "loan/langgraph-ok.jsonl", "in")
    seen = json.loads(cli("inspect", "in", "--rules", "loan", "--format", "json").stdout)
    assert (seen["formats"], seen["frameworks"]) == ({"OTLP JSON": 1}, ["LangGraph", "OpenInference"])
    assert (seen["runs"], seen["level"], seen["levels"]["nodes"]) == (1, "tools", {"model": 6, "tools": 5})
    assert (seen["unvisited_states"], seen["notes"]) == (["human_review"], ["skipped 1 file with no trace"])
