"""An input that is checked in parts on a shelf gives what it gives in memory. Also periods, and the progress bar."""

import contextlib
import gc
import json
import os
import pty
import random
import re
import resource
import signal
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import tracekit
from tests.support.cases import ABC, ALL, EPOCH, RECORDINGS, SAMPLES, events, found, load, spans, trail
from tests.support.layouts import assert_same, random_events, random_spans, scattered, told
from tracekit.execute import buckets, pipeline
from tracekit.read import batches

SEEDS = range(int(os.environ.get("TRACEKIT_TEST_SEEDS", 3 if ALL else 1)))
LOAN, TICKETS = SAMPLES / "loan", SAMPLES / "simulated" / "tickets.jsonl"
COMMAND = [sys.executable, "-m", "tracekit"]


@pytest.fixture
def parted(monkeypatch):
    """How many partitions there were, each time that a shelf was parted."""
    counts, usual = [], pipeline.partitions

    def counted(*arguments):
        counts.append(len(parts := list(usual(*arguments))))
        return parts

    monkeypatch.setattr(pipeline, "partitions", counted)
    return counts


@pytest.fixture
def same(parted, monkeypatch):
    # As in a large input, there are several files on the shelf, each of several pieces.
    monkeypatch.setattr(batches, "_BATCH_ROWS", 40)
    monkeypatch.setattr(buckets, "_ROWS_PER_PIECE", 16)

    def compare(traces, rules=None, memory="1KB", fewest=2, **options):
        expected = told(traces, rules, **options)
        assert "error" not in expected
        parted.clear()
        assert_same(told(traces, rules, memory=memory, **options), expected)
        assert max(parted) >= fewest
        return expected

    return compare


def many(trail, number=8):
    return [event for run in range(number) for event in events(trail, f"{trail} {run}")]


@pytest.mark.parametrize("name", ["loan", "ticket-to-pr", "approval", "map-reduce", "agent-loop", "payments"])
@pytest.mark.slow
def test_the_samples(same, name):
    same(SAMPLES / name, name, content=True)


@pytest.mark.parametrize(
    ("rules", "options"), [(None, {}), ("agent-loop", {}), (None, {"run": "conversation"}), (None, {"level": "spans"})]
)
@pytest.mark.slow
def test_all_recordings_at_once(same, rules, options):
    same(RECORDINGS, rules, memory="200KB", **options)


@pytest.mark.parametrize("make", [random_events, random_spans])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_rules_and_runs(same, make, seed, tmp_path):
    traces, rules, options = make(seed, tmp_path)
    same(traces, rules, memory="30KB", **options)


def test_several_rule_files(same):
    assert len(same([LOAN, SAMPLES / "approval"], ["loan", "agent-loop", "approval"])["findings"])


def test_percentiles_are_exact_and_groups_are_whole(same):
    same(TICKETS, memory="300KB", fewest=5)
    for by in ("outcome", "hour"):
        found, expected = ({by: tracekit.load(TICKETS, memory=each).stats(by=by)} for each in ("300KB", None))
        assert_same(found, expected)


def test_traces_that_resume_each_other_meet(same, tmp_path):
    lines = [
        f"agent main {at}-{at + 9} gen_ai.conversation.id=chat{chat}\n  tool {tool} {at}-{at + 5}{pause}"
        for chat in range(6)
        for at, tool, pause in [(0, "a", " tracekit.interrupted=true"), (20, "a", ""), (40, "b", "")]
    ]
    traces = scattered(spans("\n".join(lines)), tmp_path, random.Random(0))
    assert len(same(traces)["runs"]) == 12
    assert len(same(traces, run="conversation")["runs"]) == 6


def test_the_order_of_a_runs_traces_does_not_depend_on_what_was_read_before():
    chat = "gen_ai.conversation.id=c"
    records = spans(f"agent late 3-10 {chat}\n  tool b 5-5\nagent early 0-10 {chat}\n  tool a 5-5")
    assert [trail(load(order, ABC, run="conversation")) for order in (records, records[::-1])] == ["a b"] * 2


def test_questions_about_a_file_are_answered_by_all_of_it(same, folder):
    dates = [*(f"r{run},a,01/02/2026 10:00" for run in range(8)), "last,a,25/02/2026 10:00"]
    files = [
        folder("dates.csv", "\n".join(["run_id,state,time", *dates])),
        folder("no-ids.jsonl", [{"state": "a"}, {"state": "c"}]),
        folder("some-ids.jsonl", [{"state": "a"}, *many("a b")]),
    ]
    tables = same(files, ABC)
    assert tables["runs"]["start"].dt.month()[:9].to_list() == [2] * 9
    assert "no-ids.jsonl" in tables["runs"]["run"]
    assert "skipped 1 event with no run id" in tables["notes"]


def test_unreadable_lines_keep_their_numbers(same, folder):
    lines = [json.dumps(event) for event in many("a c")]
    lines[3:3], lines[12:12] = ['{"run_id": "cut'], ["", '{"state": ']
    findings = same(folder("cut.jsonl", "\n".join(lines) + "\n"), ABC)["findings"]
    assert findings.filter(check="unreadable-record")["line"].to_list() == [4, 14]


@pytest.mark.parametrize("name", ["steps.csv", "steps.parquet", "steps.jsonl"])
def test_a_converted_table(same, cli, folder, name):
    assert cli("convert", LOAN, "--rules", "loan", "-o", name).exit_code == 0
    Path(again := f"again-{name}").write_bytes(Path(name).read_bytes())
    assert len(same([name, again], "loan")["findings"])
    same([name, SAMPLES / "approval", LOAN / "adk-ok.jsonl"])


@pytest.mark.parametrize("rules", [ABC, {"x": ["y"]}, None])
@pytest.mark.parametrize("run", [None, "conversation"])
def test_traces_with_both_spans_and_events(same, folder, rules, run):
    trees = (f"agent m 0-9 gen_ai.conversation.id=c{each}\n  tool a 1-2\n  tool c 3-4" for each in range(1, 7))
    beside = [event for each in (2, 3, 9) for event in events("x y", f"c{each}" if run else f"{each:032x}")]
    same([folder("spans.jsonl", spans("\n".join(trees))), folder("events.jsonl", beside)], rules, run=run)


def test_the_level_is_chosen_by_the_whole_input(same, folder):
    trees = ["agent m 0-9\n  tool a 1-2\n  tool b 3-4\n  tool c 5-6", *["agent a 0-9\n  tool z 1-2"] * 4]
    assert same(folder("spans.jsonl", spans("\n".join(trees))), ABC)["summary"]["level"] == "tools"


def test_so_is_the_level_of_nested_machines(same, folder):
    folder("inmost.yaml", "transitions: {x: [y]}")
    folder("inner.yaml", "transitions: {a: [b], b: [c]}\nstates: {a: {machine: inmost.yaml}}")
    folder("outer.yaml", "transitions: {main: []}\nstates: {main: {machine: inner.yaml}}")
    trees = [
        "agent main 0-9\n  tool a 1-4\n    tool x 1-2\n    tool y 3-4\n  tool b 5-6\n  tool c 7-8",
        *["agent main 0-9\n  agent a 1-2\n  tool z 3-4"] * 3,
        *["agent main 0-9\n  tool a 1-4\n    agent y 1-2\n    tool w 3-4"] * 3,
    ]
    assert len(same(folder("spans.jsonl", spans("\n".join(trees))), "outer.yaml")["findings"])


def test_edges_and_silence_are_measured_against_the_whole_input(same, folder):
    records = [event | {"ts": event["ts"] + 100 * run} for run in range(8) for event in events("b", str(run))]
    rules = {"transitions": ABC, "states": {"b": {"max_silence": "5m"}}}
    findings = same(folder("late.jsonl", records), rules, edge="150s")["findings"]
    assert findings.filter(check="unfinished-run")["run"].to_list() == list("012345")


@pytest.mark.parametrize(
    "options",
    [{"rules": {"x": ["y"]}}, {"run": "absent"}, {"since": "2100-01-01"}, {"level": "agents", "rules": "loan"}],
)
def test_a_refusal_says_the_same(options):
    expected = told([LOAN, SAMPLES / "approval"], **options)
    assert told([LOAN, SAMPLES / "approval"], memory="1KB", **options)["error"] == expected["error"]


@pytest.mark.parametrize(
    "line",
    [
        "lint",
        "lint --format json",
        "lint --format sarif",
        "lint --format junit",
        "lint --coverage",
        "stats --format json",
        "stats --by outcome",
        "show",
        "show --board",
        "inspect",
        "learn",
        "diagram -o out.mmd",
        "report -o out.html",
        "convert -o out.csv",
        "convert --content -o out.jsonl",
    ],
)
@pytest.mark.parametrize("name", ["loan", "ticket-to-pr"])
@pytest.mark.slow
def test_every_command(cli, folder, parted, name, line):
    def output(*more):
        done = cli(*line.split(), SAMPLES / name, "--rules", name, *more)
        written = [path.read_text() for path in Path().glob("out.*")]
        return done.exit_code, done.output, written

    expected = output()
    assert expected[0] < 2, expected[1]
    assert output("--memory", "1KB") == expected
    assert max(parted) > 1


def test_diff(cli, parted):
    line = ("diff", SAMPLES / "ticket-to-pr", LOAN, "--format", "json")
    assert cli(*line, "--memory", "1KB").stdout == cli(*line).stdout != ""
    assert min(parted) > 1


def test_the_folder_lasts_as_long_as_the_runs(tmp_path):
    runs = tracekit.load(LOAN, memory="1KB", spill=tmp_path)
    assert len(runs.steps)
    assert len(os.listdir(tmp_path)) == 1
    del runs
    gc.collect()
    assert not os.listdir(tmp_path)


def test_an_input_that_fits_needs_no_folder(tmp_path):
    assert len(tracekit.load(LOAN, spill=tmp_path / "absent"))


@pytest.mark.parametrize(("rules", "code"), [("agent-loop", 0), ("loan", 1), ("approval", 2)])
def test_the_command_leaves_no_folder(tmp_path, rules, code):
    line = [*COMMAND, "lint", LOAN, "--rules", rules, "--memory", "1KB", "--spill", tmp_path]
    assert (subprocess.run(line, capture_output=True).returncode, os.listdir(tmp_path)) == (code, [])


@pytest.mark.parametrize("stage", ["rows", "steps"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_command_that_is_stopped_leaves_no_folder(folder, tmp_path, number, stage):
    (spill := tmp_path / "spill").mkdir()
    line = [*COMMAND, "stats", folder("long.jsonl", many("a b", 5000)), "--memory", "1KB", "--spill", spill]
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        while not any(spill.glob(f"*/{stage}-*")):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(number)
        assert (run.wait(10), run.stderr.read(), os.listdir(spill)) == (128 + number, b"", [])


def test_a_full_disk(tmp_path):
    done = subprocess.run(
        [*COMMAND, "stats", TICKETS, "--memory", "1KB", "--spill", tmp_path],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (done.returncode, os.listdir(tmp_path)) == (2, [])
    assert re.fullmatch(r"error: .*: cannot keep temporary files: .*; free some space, .*--spill.*\n", done.stderr)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"memory": "lots"}, "memory: `lots` is no size"),
        ({"memory": "500"}, "write it with a unit"),
        ({"memory": 0}, "is no size"),
        ({"memory": "1KB", "spill": "absent"}, "absent: cannot keep temporary files: No such file or directory"),
        ({"engine": "rey"}, "expected local or ray"),
        ({"engine": "ray"}, "pip install '.[ray]'"),
        ({"memory": "1KB", "spill": "s3://spill"}, "pip install '.[s3]'"),
        ({"traces": "s3://traces/day"}, "pip install '.[s3]'"),
        ({"since": "yesterday"}, "since: `yesterday` is no time"),
        ({"until": "2026-13-01"}, "until: `2026-13-01` is no time"),
        ({"until": "12"}, "is no time"),
        ({"until": ""}, "is no time"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "swap them"),
        ({"since": "2100-01-01"}, "help: widen the period"),
        ({"until": "1970-01-01"}, "skipped 6 runs that began outside the period"),
    ],
)
def test_mistakes(folder, monkeypatch, options, said):
    for extra in ("ray", "s3fs", "botocore"):
        monkeypatch.setitem(sys.modules, extra, None)
    assert said in told(**{"traces": LOAN} | options)["error"]


@pytest.mark.parametrize("memory", [None, "1KB"])
@pytest.mark.parametrize(
    ("period", "kept"),
    [
        ({"since": "2020-03-02"}, "midnight noon"),
        ({"until": "2020-03-02"}, "ancient overnight"),
        ({"since": "2000-01-01", "until": "2020-03-02T12:00"}, "overnight midnight"),
        ({"since": "2020-03-02T13:00+01:00"}, "noon"),
        ({"since": date(2020, 3, 1), "until": datetime(2020, 3, 2, 0, 0, 1, tzinfo=UTC)}, "overnight midnight"),
        ({"until": "24h"}, "ancient overnight midnight noon"),
    ],
)
def test_a_period_keeps_whole_runs_by_their_start(period, kept, memory):
    times = {
        "ancient": ["1999-12-31T10:00Z", "1999-12-31T11:00Z"],
        "overnight": ["2020-03-01T23:00Z", "2020-03-02T01:00Z"],
        "midnight": ["2020-03-02T00:00Z", "2020-03-02T13:00Z"],
        "noon": ["2020-03-02T12:00Z", "2020-03-03T12:00Z"],
        "timeless": [None, None],
    }
    records = [{"run_id": run, "state": "ab"[nth], "ts": at} for run in times for nth, at in enumerate(times[run])]
    runs = load(records, {"a": ["b"]}, memory=memory, **period)
    assert (" ".join(runs.runs["run"]), found(runs)) == (kept, [])
    assert "skipped 1 run with no time to pick it by" in runs.notes
    outside = [note.split()[1] for note in runs.notes if "outside the period" in note]
    assert sum(map(int, outside)) == 4 - len(kept.split())


def test_a_period_keeps_joined_traces_together(same, folder):
    starts = [("early", 0), ("early", 5000), ("late", 4000), ("late", 9000)]
    trees = (f"agent m {at}-{at + 9} gen_ai.conversation.id={chat}\n  tool a {at}-{at + 1}" for chat, at in starts)
    since = datetime.fromtimestamp(EPOCH + 1, UTC)
    runs = same(folder("spans.jsonl", spans("\n".join(trees))), run="conversation", since=since)["runs"]
    assert runs.select("run", "steps").rows() == [("late", 2)]


@pytest.fixture(scope="module")
def long_work(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "padded.jsonl"
    path.write_text("".join(json.dumps(event | {"padding": "x" * 20_000}) + "\n" for event in many("a b", 900)))
    return [*COMMAND, "stats", path, "--memory", "200KB"]


def on_a_terminal(line):
    ours, theirs = pty.openpty()
    shown = b""
    settings = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=theirs, env=settings) as run:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    assert run.returncode == 0
    return re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())


def test_long_work_shows_its_rate_and_the_time_left(long_work):
    shown = on_a_terminal(long_work)
    assert re.search(r"reading .* [\d.]+ MB, [\d.]+ [kMG]B/s, \d:\d\d:\d\d left", shown)
    assert re.search(r"checking .* part \d+ of \d+, [\d.]+/s, \d:\d\d:\d\d left", shown)


def test_no_bar_for_short_work_or_without_a_terminal(long_work):
    assert on_a_terminal([*COMMAND, "stats", SAMPLES / "approval"]) == ""
    done = subprocess.run(long_work, capture_output=True, env=os.environ | {"FORCE_COLOR": "1"})
    assert (done.returncode, done.stderr) == (0, b"")
