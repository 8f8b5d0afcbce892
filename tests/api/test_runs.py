import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tracekit
from tests.support.cases import ABC, EPOCH, SAMPLES, events

TRAILS = {"good": "a b c", "skips": "a c", "breaks": "a b!", "open": "a b"}
FIELDS = {"good": ("m", "x"), "skips": ("m", "y"), "breaks": ("n", "x"), "open": ("m", "x")}


def records(*names):
    return [
        event | dict(zip(("model", "team"), FIELDS[name], strict=True))
        for name in names or TRAILS
        for event in events(TRAILS[name], name)
    ]


@pytest.fixture(scope="module")
def runs():
    return tracekit.load(records(), ABC)


@pytest.mark.parametrize("by", [None, "model", ["model", "team"]])
def test_a_filter_gives_the_views_of_those_runs_alone(runs, by):
    picked = runs.filter(pl.col("steps") == 2).filter(pl.col("run") != "open")
    alone = tracekit.load(records("skips", "breaks"), ABC)
    for view in ("states", "transitions", "paths", "failures", "outliers", "runs", "errors"):
        assert_frame_equal(picked.stats(view, by), alone.stats(view, by))
    assert picked.plot("states", by) == alone.plot("states", by)
    assert picked.diagram().mermaid() == alone.diagram().mermaid()
    assert picked.findings["message"].equals(alone.findings["message"])
    assert (len(picked), len(picked.steps), len(runs)) == (2, 4, 4)
    assert ("skipped 2 runs that a filter left out" in picked.notes, runs.notes) == (True, [])


@pytest.mark.parametrize(
    ("condition", "picked"),
    [
        ((pl.col("team") == "x") & (pl.col("outcome") == "failed"), "q"),
        (pl.col("reward") > 9.5, "p"),
        (pl.col("reward").is_null(), "r"),
        (pl.col("cached"), "q"),
        (pl.col("agent") == "007", "p"),
        (pl.col("month") == "2027-01", "pqr"),
    ],
)
def test_a_filter_reads_fields_of_the_traces(condition, picked):
    fields = {
        "p": {"team": "x", "reward": 10, "cached": False, "agent": "007"},
        "q": {"team": "x", "reward": 0.5, "cached": True, "agent": "7", "status": "error"},
        "r": {"team": "y"},
    }
    runs = tracekit.load([{"run_id": run, "state": "a", "ts": EPOCH, **own} for run, own in fields.items()])
    assert "".join(runs.filter(condition).runs["run"]) == picked


def test_a_filter_gives_the_same_when_spilled():
    whole = [tracekit.load(SAMPLES / "simulated/tickets.jsonl", "ticket-to-pr", memory=m) for m in (None, "300KB")]
    held, spilled = (each.filter(pl.col("steps") > 6, prompt_version="v2") for each in whole)
    assert len(spilled._results.main.parts) > 1
    for view in ("states", "transitions", "paths", "failures", "outliers", "runs"):
        assert_frame_equal(spilled.stats(view), held.stats(view))
    assert_frame_equal(spilled.findings, held.findings)
    assert spilled.diagram().mermaid() == held.diagram().mermaid()
    assert next(iter(spilled)).timeline() == next(iter(held)).timeline()


def test_a_filtered_report_has_no_other_run(runs, tmp_path):
    runs.filter(run="breaks").report(page := tmp_path / "report.html")
    assert ('"breaks"' in page.read_text(), '"skips"' in page.read_text()) == (True, False)


@pytest.mark.parametrize(
    ("predicates", "constraints", "message"),
    [
        ([], {"outcome": "paused"}, "no run fits, out of 4"),
        ([], {"outcom": "failed"}, "no column `outcom`, .*; did you mean `outcome`"),
        ([pl.col("stepz") > 1], {}, "no column `stepz`, .*; did you mean `steps`"),
        ([pl.col("steps") + 1], {}, "true-or-false"),
        (["steps > 1"], {}, "true-or-false"),
        ([lambda run: True], {}, "true-or-false"),
        ([], {"team": "z"}, "no run fits, out of 4; `team` is x, y"),
        ([], {"team": 1}, "`team` is String"),
        ([], {}, "give a condition"),
    ],
)
def test_a_bad_filter_is_explained(runs, predicates, constraints, message):
    with pytest.raises(tracekit.TracekitError, match=message):
        runs.filter(*predicates, **constraints)


def test_a_filter_keeps_what_is_true_of_the_whole_input(folder, cli):
    folder("tracekit.yaml", json.dumps(ABC))
    folder("t.jsonl", [*records(), {"run_id": "late", "state": "a", "ts": EPOCH + 61}])
    cli("lint", "t.jsonl", "--write-baseline", "known.json")
    folder("cut.jsonl", '{"run_id": "good", "state": "a"}\n{"sta')
    whole = tracekit.load("t.jsonl", baseline="known.json")
    assert whole.filter(run="open").board["silent_ms"].to_list() == [60_000]
    assert whole.filter(run="skips").findings["accepted"].to_list() == ["baseline"]
    assert "can leave the baseline" not in whole.filter(run="good")._repr_html_()
    assert "unreadable-record" in tracekit.load(["t.jsonl", "cut.jsonl"]).filter(run="open").findings["check"]


def test_several_fields_split_the_runs(runs, folder, cli):
    groups = {"good": "m, x", "skips": "m, y", "breaks": "n, x", "open": "m, x"}
    assert dict(runs.stats("runs", by=["model", "team"])["run", "group"].rows()) == groups
    text = cli("stats", folder("t.jsonl", records()), "--by", "model", "--by", "team").stdout
    assert [line for line in text.splitlines() if " = " in line] == [
        f"model, team = {group}" for group in ("m, x", "m, y", "n, x")
    ]
    for by, message in ((["model", "taem"], "no run has the field `taem`"), ([1], "by: cannot be")):
        with pytest.raises(tracekit.TracekitError, match=message):
            runs.stats(by=by)


def test_values_with_commas_stay_different_groups():
    pairs = [("a, b", "c"), ("a", "b, c")]
    runs = tracekit.load([{"run_id": x, "state": "s", "x": x, "y": y} for x, y in pairs])
    assert set(runs.stats("runs", by=["x", "y"])["group"]) == {'"a, b", c', 'a, "b, c"'}
    assert set(runs.stats("runs", by="x")["group"]) == {"a, b", "a"}


def test_an_output_overwrites_nothing_that_was_read(folder, monkeypatch):
    folder("rules.mmd", "stateDiagram-v2\n[*] --> a\na --> b\nb --> c\nc --> [*]\n")
    folder("traces/t.jsonl", records())
    folder("traces/old.html", "<html></html>")
    rules = tracekit.Rules.load("rules.mmd")
    runs = tracekit.load("traces", rules, repeats="keep")
    monkeypatch.chdir("traces")
    diagrams = [each.diagram() for each in (rules, runs, runs["good"], runs.filter(run="good"))]
    for write, path in [(runs.report, "t.jsonl"), *((each.save, "../rules.mmd") for each in diagrams)]:
        with pytest.raises(tracekit.TracekitError, match="would overwrite"):
            write(path)
    runs.report("old.html")
    assert "Checked 4 runs" in Path("old.html").read_text()
