import json

import polars as pl
import pytest

import tracekit
from tests.support.cases import ABC, EPOCH, events, figures, found, load, trail


@pytest.mark.parametrize(
    "times",
    [
        ["2026-03-02T09:00:00Z", "2026-03-02 14:30:01.5+05:30"],
        ["2026-03-02T09:00", "2026-03-02T09:00:01,5"],
        ["2026/03/02 09:00:00 UTC", "2026-03-02T04:00:01.500-0500"],
        [1772442000, 1772442001.5],
        ["1772442000000", 1772442001500000],
        [1772442000000000000, "1772442001500000000"],
    ],
)
def test_times_in_any_spelling(times):
    runs = load([{"state": "b", "time": times[1]}, {"state": "a", "time": times[0]}])
    assert runs.steps.select("state", "duration_ms").rows() == [("a", 1500), ("b", None)]
    assert runs.steps["start"][0].isoformat() == "2026-03-02T09:00:00+00:00"


@pytest.mark.parametrize("time", ["soon", "2026-13-45T00:00:00Z", "9999-01-01T00:00:00Z", "1.2.3", -5])
def test_a_time_that_is_none_is_one_finding_and_the_step_keeps_its_place(time):
    records = events("a b c")
    records[1]["ts"] = time
    runs = load(records, ABC)
    assert (found(runs), trail(runs), runs.findings["line"][0]) == (["unreadable-record"], "a b c", 2)


def test_ties_go_by_seq_and_then_by_the_file():
    assert trail(load([{"state": state, "ts": 1} for state in "cab"])) == "c a b"
    assert (
        trail(load([{"state": state, "ts": 1, "seq": seq} for state, seq in zip("cab", (10, 1, 2), strict=True)]))
        == "a b c"
    )


@pytest.mark.parametrize(
    "keys",
    [
        ("runId", "State", "@timestamp"),
        ("session_id", "phase", "at"),
        ("case:concept:name", "concept:name", "time:timestamp"),
    ],
)
def test_the_usual_synonyms(keys):
    runs = load([dict(zip(keys, row, strict=True)) for row in [(7, "c", 9), (8, "a", 2), (7, "a", 1)]], ABC)
    assert runs.findings.select("run", "check").rows() == [("7", "illegal-transition"), ("8", "unfinished-run")]


def test_a_sender_and_a_recipient_are_no_move():
    assert trail(load([{"state": "mail", "from": "x@example.com", "to": "y@example.com"}])) == "mail"


def test_an_event_with_no_run_id_is_counted_where_the_others_have_one():
    runs = load([*events("a b c"), {"stage": "boot"}], ABC)
    assert (found(runs), runs.notes) == ([], ["skipped 1 event with no run id"])


def lifecycle(text):
    names = {
        "+": "node.started",
        "-": "node.completed",
        "!": "node.failed",
        "?": "interrupt.raised",
        "*": "tool.called",
    }
    return [
        {
            "event": names[word[0]],
            "ts": EPOCH + second,
            **({"tool" if word[0] == "*" else "node": word[1:]} if word[1:] else {}),
        }
        for second, word in enumerate(text.split())
    ]


@pytest.mark.parametrize(
    ("text", "steps", "outcome", "expected"),
    [
        ("+a -a +b -b +c -c", "a b c", "succeeded", []),
        ("+a +b +c", "a b c", "succeeded", []),
        ("-a -b -c", "a b c", "succeeded", []),
        ("+a -a +b !b +b -b +c -c", "a b b c", "succeeded", []),
        ("+a -a +b ? +b ? +b -b +c -c", "a b c", "succeeded", []),
        ("+a -a +b ? -b +c -c", "a b c", "succeeded", []),
        ("+a -a +b ?", "a b", "paused", []),
        ("+a -a ?", "a", "paused", []),
        ("+a -a +b +b -b -b +c -c", "a b b c", "succeeded", []),
        ("+a -a +b +c -c -b", "a b c", "succeeded", ["illegal-transition a>c"]),
        ("+a -a +b -b +c", "a b c", "unfinished", ["unfinished-run c"]),
        ("+n *a *b *c -n", "a b c", "succeeded", []),
    ],
)
def test_lifecycle_events(text, steps, outcome, expected):
    runs = load(lifecycle(text), ABC)
    assert (trail(runs), runs.runs["outcome"][0], found(runs)) == (steps, outcome, expected)


def test_a_wait_belongs_to_the_interrupted_step():
    assert figures(load(lifecycle("+a -a +b ? +b -b")), "total_ms") == {"a": 1000, "b": 3000}


def test_a_failed_workflow_fails_its_run():
    assert found(load([*lifecycle("+a -a +b -b +c -c"), {"event": "workflow.failed"}], ABC)) == ["failed-run c"]


def test_frames_and_mappings_are_read_in_memory():
    records = events("a c")
    for given in (records, pl.DataFrame(records)):
        assert found(tracekit.load(given, ABC)) == ["illegal-transition a>c"]


@pytest.mark.parametrize("extra", [{}, {"note": "a, b"}])
def test_a_large_file_loses_no_late_field_line_number_or_bad_line(folder, monkeypatch, extra):
    monkeypatch.setattr("tracekit.read.io.blocks.BLOCK_BYTES", 100_000)
    lines = [json.dumps(event | extra) for run in range(3000) for event in events("a b c", run)]
    lines[-1] = lines[-1][:-1] + ', "Status": "error"}'
    lines[3000:3000] = ["", "plain text"]
    lines[6002:6002] = ['{"run_id": 1, "sta']
    lines[8003:8003] = ['{"level": "info"}']
    runs = tracekit.load(folder("big.jsonl", "\n".join(lines) + "\n"), ABC)
    assert runs.findings.select("check", "line").rows() == [("failed-run", 9004), ("unreadable-record", 6003)]
    assert runs.notes[:2] == ["skipped 1 line of plain text", "skipped 1 record with no state"]
