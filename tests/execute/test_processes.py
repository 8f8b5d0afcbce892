"""Decoding in several processes gives what one process does."""

import json
import multiprocessing
import os
import subprocess
import sys
from unittest.mock import patch

import polars as pl
import pytest

from tests.support.cases import RECORDINGS, calls, spans
from tests.support.layouts import assert_same, random_events, random_spans, told
from tracekit.execute import decode, pipeline
from tracekit.execute.processes import map_in_processes, started_early
from tracekit.frames import per_distinct
from tracekit.read.inputs import Inputs
from tracekit.read.io.blocks import newlines


def in_shares(*given, share=2000, **options):
    with (
        patch.multiple(decode, SHARE_BYTES=share, MIN_BYTES_PER_PROCESS=1),
        patch.object(pl, "thread_pool_size", lambda: 2),
    ):
        return told(*given, **options)


def in_threads(*given, **options):
    with patch.object(pipeline, "_MIN_ROWS_PER_THREAD", 1), patch.object(pl, "thread_pool_size", lambda: 3):
        return told(*given, **options)


@pytest.mark.parametrize("seed", range(3))
def test_random_spans_come_out_alike(seed, tmp_path):
    traces, rules, options = random_spans(seed, tmp_path)
    assert_same(in_shares(traces, rules, **options), told(traces, rules, **options))


def test_every_recording_comes_out_alike():
    assert_same(in_shares(RECORDINGS, share=20_000), told(RECORDINGS))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_line_numbers_and_skips_survive_the_cuts(ending, tmp_path):
    tree = "\n".join(f"agent main {at}-{at + 9}\n  tool b {at}-{at + 5}" for at in range(0, 200, 10))
    lines = [json.dumps(each) for each in spans(tree)]
    lines[20:20] = ["", *["some log line"] * 400, lines[3][:50], ""]
    path = tmp_path / "spans.jsonl"
    path.write_bytes(ending.join(lines).encode())
    assert len(list(Inputs.of(path).shares(2000))) > 5
    found = in_shares(path, {"a": ["b"]})
    assert found["findings"].filter(check="unreadable-record")["line"].to_list() == [422]
    assert_same(found, told(path, {"a": ["b"]}))


@pytest.mark.parametrize(
    "text",
    [json.dumps(calls("a 0-1") * 40, indent=1), '{"state": "a"}\n' * 400, "state,run\n" + "a,1\n" * 900],
    ids=["spread", "events", "csv"],
)
def test_other_files_are_not_cut(text, tmp_path):
    (path := tmp_path / "trace").write_text(text)
    assert [share.files[0].byte_range for share in Inputs.of(path).shares(500)] == [None]


def results(work, items):
    return [result for _, result in map_in_processes(work, items, bool, 2)]


def test_the_caller_keeps_its_turns_and_what_it_did_not_offer():
    assert results(abs, [-1, -2, -3, 0, -4, -5]) == [None, None, 3, None, None, 5]


@pytest.mark.parametrize(("work", "item", "last"), [(int, "x", 1), (os._exit, 1, None)])
def test_work_that_fails_elsewhere_comes_back(work, item, last):
    assert results(work, [1, 1, item, 1, 1]) == [None, None, None, None, last]


def test_a_script_needs_no_main_guard_and_its_folder_is_not_imported(tmp_path):
    (tmp_path / "random.py").write_text("print('imported')")
    (script := tmp_path / "bin" / "script.py").parent.mkdir()
    script.write_text(
        "from tracekit.execute.processes import *\nprint(*dict(map_in_processes(abs, [-1, -2], bool, 2)).values())"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("None 2\n", "")


def test_without_an_interpreter_all_work_comes_back(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert results(abs, [1, 2]) == [None, None]


@pytest.mark.parametrize("line", [b"", b"short", b"long" * 2000])
def test_newlines_are_counted(line):
    assert newlines((line + b"\n") * 50 + line) == 50


def test_a_fact_of_many_rows_tells_null_from_every_value():
    rows = [("a", True), ("a", None), (None, False), ("b", False), (None, None)] * 20_000
    frame = pl.DataFrame(rows, {"name": pl.Categorical("test"), "flag": pl.Boolean}, orient="row")
    assert per_distinct(frame, lambda *row: repr(row), pl.String, "name", "flag").to_list() == list(map(repr, rows))


@pytest.mark.parametrize("seed", range(2))
def test_events_that_are_parted_among_threads_come_out_alike(seed, tmp_path):
    traces, rules, _ = random_events(seed, tmp_path)
    (traces / "no-run.jsonl").write_text('{"state": "a"}\n{"state": "b"}\n')
    (traces / "some-runs.jsonl").write_text('{"state": "a", "run": "x"}\n{"state": "b"}\n')
    assert_same(in_threads(traces, rules), told(traces, rules))


@pytest.mark.parametrize("seed", range(4))
def test_spans_that_are_parted_among_threads_come_out_alike(seed, tmp_path):
    traces, rules, options = random_spans(seed, tmp_path)
    assert_same(in_threads(traces, rules, **options), told(traces, rules, **options))


def test_traces_that_stand_alone_are_parted_among_threads(tmp_path, monkeypatch):
    lines = spans("agent main 0-9\n  tool a 0-1\n  tool b 2-3\n" * 30)
    (path := tmp_path / "spans.jsonl").write_text("\n".join(map(json.dumps, lines)))
    parts, split = [], pipeline.split_by_trace
    monkeypatch.setattr(pipeline, "split_by_trace", lambda *given: parts.extend(split(*given)) or parts)
    assert_same(in_threads(path, {"b": ["a"]}), told(path, {"b": ["a"]}))
    assert len(parts) == 3


@pytest.mark.parametrize("early", [1, 2, 3], ids=["none", "as many", "too many"])
def test_processes_that_start_early_do_the_work_and_end(early, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    with started_early(early):
        results = [result for _, result in map_in_processes(abs, [-1, -2, -3, -4], bool, 2)]
    assert results == ([None, None, 3, None] if early == 1 else [None, 2, None, 4])
    assert not multiprocessing.active_children()
