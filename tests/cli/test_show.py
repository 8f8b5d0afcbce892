import json

import pytest

import tracekit
from tests.support.cases import ABC, EPOCH, SAMPLES, calls, events, load


@pytest.fixture
def show(folder, cli):
    folder("tracekit.yaml", "a: [b]\nb: [c]\n")
    slow = [event | {"ts": EPOCH + 100 * nth, "tokens": 1} for nth, event in enumerate(events("a b c", "slow"))]
    dear = [event | {"tokens": 500, "note": "private"} for event in events("a c", "dear")]
    stuck = [event | {"actor": "worker-2"} for event in events("a b", "stuck")]
    folder("t.jsonl", [*slow, *dear, *stuck, *events("a?", "waits")])
    return lambda *arguments: cli("show", "t.jsonl", *arguments)


@pytest.mark.parametrize(
    ("filters", "picked"),
    [
        ("--outcome paused --outcome unfinished", ["stuck", "waits"]),
        ("--check illegal-transition", ["dear"]),
        ("--state b --outcome succeeded", ["slow"]),
        ("--slowest 1", ["slow"]),
        ("--costliest 2", ["dear", "slow"]),
        ("--dearest 2", ["dear", "slow"]),
        ("--outcome failed", []),
    ],
)
def test_filters(show, filters, picked):
    assert [run["run"] for run in json.loads(show(*filters.split(), "--format", "json").stdout)["runs"]] == picked


def test_a_run_is_found_without_the_name_of_its_file():
    runs = tracekit.load([event for run in ("x.json#t1", "x.json#t2", "y.json#t2") for event in events("a", run)])
    assert runs["t1"].id == "x.json#t1"
    with pytest.raises(KeyError, match="is in several files"):
        runs["t2"]


def test_a_state_that_does_not_exist_is_an_error(show):
    assert show("--state", "bb").exit_code == 2


def test_the_board_lists_open_runs_by_their_silence(show):
    assert show("--board").stdout.splitlines() == [
        "run    outcome     state  owner     silent for",
        "waits  paused      a                   3.3 min",
        "stuck  unfinished  b      worker-2     3.3 min",
    ]


def test_data_is_shown_only_with_content(show):
    assert "private" not in show().stdout + show("--format", "json").stdout
    assert "note = private" in show("--content").stdout


def test_a_timeline_has_bars_parallel_steps_retries_and_findings():
    run = next(iter(load(calls("a 0-900 error, a 900-1800, b 4500-9000, c 4800-6000"), ABC)))
    assert run.timeline().splitlines()[1:] == [
        "  1   a    900 ms  ███                            failed",
        "  2   a    900 ms     ███                         retry",
        "      (2.7 s in no step)",
        "  3 ┌ b     4.5 s                 ███████████████",
        "  4 └ c     1.2 s                  ████",
        "      ^ error[illegal-transition]: Illegal move: a -> c",
    ]


def test_a_wait_is_told_from_work():
    runs = tracekit.load(SAMPLES / "ticket-to-pr/langgraph-ok.jsonl")
    assert [round(wait, -2) for wait in runs.steps["wait_ms"].drop_nulls()] == [300, 300]


def test_a_long_run_keeps_its_findings_when_its_middle_is_left_out(folder, cli):
    folder("tracekit.yaml", "a: [a, b]")
    text = cli("show", folder("t.jsonl", events("a " * 200 + "x " + "a " * 200 + "b"))).stdout
    assert (len(text.splitlines()), "Unknown state: x" in text) == (88, True)


def test_a_notebook_shows_a_trace_as_text():
    runs = load("a <script> c", ABC)
    for shown in (runs._repr_html_(), runs["r"]._repr_html_()):
        assert "&lt;script&gt;" in shown
        assert "<script>" not in shown
