"""Decoding in several processes gives what one process does."""

import json
import os
import pickle
import subprocess
import sys
import time
from unittest.mock import patch

import polars as pl
import pytest

from tests.read.test_transcripts import claude, use
from tests.support.cases import RECORDINGS, calls, spans
from tests.support.layouts import assert_same, random_events, random_spans, told
from tracekit.api.rules import machines_of
from tracekit.execute import decode, pipeline, transfer
from tracekit.execute.early import likely_workers
from tracekit.execute.options import OutputNeeds
from tracekit.execute.processes import map_in_processes, started_early
from tracekit.execute.sizes import MIN_BYTES_PER_PROCESS, USUAL_MEMORY
from tracekit.frames import per_distinct
from tracekit.read.inputs import Inputs
from tracekit.read.io.blocks import newlines
from tracekit.read.io.sources import File
from tracekit.shell import cache, tools


def in_shares(*given, share=2000, **options):
    with (
        patch.multiple(decode, SHARE_FRACTION=share / USUAL_MEMORY, MIN_BYTES_PER_PROCESS=1),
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


@pytest.mark.parametrize("rules", [None, "coding-agent"])
def test_every_recording_comes_out_alike(rules):
    with patch.object(transfer, "load_result", wraps=transfer.load_result) as from_elsewhere:
        assert_same(in_shares(RECORDINGS, rules, share=100_000), told(RECORDINGS, rules))
    assert from_elsewhere.called


def test_a_shell_line_that_another_process_parsed_is_not_parsed_again(tmp_path):
    for number in range(40):
        asked = use("Bash", "call")
        asked["content"][0]["input"] = {"command": f"pytest test_{number}.py | tail"}
        answer = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call", "content": "1 failed"}]}
        records = [claude(second, each, sessionId=str(number)) for second, each in enumerate([asked, answer])]
        (tmp_path / f"{number}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))

    def all_elsewhere(work, shares, *_):
        for share in shares:
            result = pickle.loads(pickle.dumps(work(share)))
            assert not cache.SCRIPTS
            done.append((share, result))
        yield from done

    done, needs = [], OutputNeeds(tokens=False)
    cache.take()
    with (
        patch.multiple(decode, SHARE_FRACTION=2000 / USUAL_MEMORY, MIN_BYTES_PER_PROCESS=1),
        patch.object(pl, "thread_pool_size", lambda: 2),
        patch("tracekit.execute.processes.map_in_processes", all_elsewhere),
        patch.object(tools, "parse", wraps=tools.parse) as parse,
    ):
        results = pipeline.check(Inputs.of(tmp_path), machines_of("coding-agent", {}), needs)
    assert len(done) > 1
    assert parse.call_count == 40
    assert results.main.steps.collect().select("state", "status").unique().rows() == [("test", "error")]


def test_the_last_shares_are_smaller_and_packed_files_count_for_more():
    def sizes(suffix):
        files = Inputs([File(f"{number}.jsonl{suffix}", False, 10) for number in range(100)])
        return [share.size for share in files.shares(300, workers=2)]

    assert sizes("") == [300, 280, 170, 100, 60, 60, 30]
    assert (max(sizes(".gz")), sum(sizes(".gz"))) == (80, 1000)


@pytest.mark.parametrize(
    ("count", "fraction", "head", "expected"),
    [(1, 0.5, b"", 0), (5, 0.5, b"", 2), (40, 0.5, b"", 4), (2, 3, b'{"state": "a"}\n' * 9, 0), (1, 3, b'{"res', 3)],
)
def test_processes_start_early_for_many_files_or_long_lines(count, fraction, head, expected, tmp_path):
    (folder := tmp_path / "inner").mkdir()
    for number in range(count):
        with (folder / f"{number}.jsonl").open("wb") as file:
            file.write(head)
            file.truncate(int(MIN_BYTES_PER_PROCESS * fraction))
    assert likely_workers([str(tmp_path), "--rules", "no such\0file"]) == expected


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


def process_of(item):
    """It fails for a word, and another process than the first one dies of `die`."""
    is_worker = sys.argv[0].endswith("worker.py")
    if item == "die" and is_worker:
        os._exit(1)
    print("a library may print")
    return int(item), "other" if is_worker else "first"


def results(work, items):
    found = []
    for _, result in map_in_processes(work, items, bool, 2):
        found.append(result)
        time.sleep(0.05)  # The second item is begun while the caller does the first.
    return found


def test_the_caller_keeps_the_first_item_and_what_it_did_not_offer():
    found = results(process_of, [1, 2, 0, 3, 4])
    assert found[:3] == [None, (2, "other"), None]


def test_the_caller_does_later_items_while_it_waits():
    assert results(process_of, [1, 2, 3, 4]) == [None, (2, "other"), (3, "first"), (4, "first")]


@pytest.mark.parametrize("item", ["word", "die"])
def test_work_that_fails_elsewhere_comes_back(item):
    assert results(process_of, [1, item, "word", 4]) == [None, None, None, (4, "first")]


def test_a_script_needs_no_main_guard_and_its_folder_is_not_imported(tmp_path):
    (tmp_path / "random.py").write_text("print('imported')")
    (script := tmp_path / "bin" / "script.py").parent.mkdir()
    script.write_text(
        "import time\nfrom tracekit.execute.processes import *\n"
        "print(*(time.sleep(0.1) or result for _, result in map_in_processes(abs, [-1, -2], bool, 2)))"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("None 2\n", "")


def test_without_an_interpreter_all_work_comes_back(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert results(abs, [1, 2]) == [None, None]


@pytest.mark.parametrize("line", [b"", b"short", b"long" * 2000])
def test_newlines_are_counted(line):
    assert newlines((line + b"\n") * 50 + line) == 50


@pytest.mark.parametrize("copies", [0, 2, 20_000])
@pytest.mark.parametrize("kind", [pl.Categorical("test"), pl.String])
def test_a_fact_of_rows_tells_null_from_every_value(kind, copies):
    rows = [("a", True), ("a", None), ("a", False), (None, False), ("", False), (None, None)] * copies
    frame = pl.DataFrame(rows, {"name": kind, "flag": pl.Boolean}, orient="row")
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
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *given, **more: started.append(start(*given, **more)) or started[-1]
    )
    with started_early(early):
        assert results(abs, [-1, -2]) == [None, 2]
    assert len(started) == max(early - 1, 1)
    assert all(each.returncode is not None for each in started)
