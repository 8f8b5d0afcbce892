"""The HTML report, as text."""

import json
import re

import polars as pl
import pytest
from click.testing import CliRunner

import tracekit
from tests.support.cases import ABC, calls, events, load
from tracekit.cli import main
from tracekit.render.report import listing, timelines

AWKWARD = ["<script>alert(1)</script>", "</script><!--", "a b", "a-b", "'\"\\", "检查🙂", "\x1b[31mred"]


@pytest.fixture
def written(tmp_path):
    def write(runs):
        runs.report(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def listed(html):
    return json.loads(re.search(r'id="run-data">(.*?)</script>', html, re.DOTALL)[1])


def command(tmp_path, records, *options):
    trace, report = tmp_path / "trace.jsonl", tmp_path / "report.html"
    trace.write_text("".join(json.dumps(record) + "\n" for record in records))
    done = CliRunner().invoke(main, ["report", str(trace), "-o", str(report), *options])
    assert done.exit_code == 0, done.output
    return report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("trail", "rules", "verdict"), [("a b c", ABC, "Passed"), ("a c", ABC, "Failed"), ("a c", None, "No rules")]
)
def test_the_verdict_needs_rules(written, trail, rules, verdict):
    assert re.findall(r"<strong>\W*(Passed|Failed|No rules)", written(load(trail, rules))) == [verdict]


@pytest.mark.parametrize(
    ("trails", "gate", "code", "why"),
    [
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "50%"}}, 0, "Accepted by the gate"),
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "10%"}}, 1, "the gate allows 10%"),
        (["a b c", "a c"], {"max_rate": {"illegal-transition": "40%"}, "confidence": "95%"}, 0, "may be chance"),
        (["a b c"], {"max_rate": {"b": "10%"}}, 1, "100.0% of runs (1) visit b"),
        (["a b c"], {"min_coverage": "100%"}, 1, "no run took: b -&gt; a"),
        (["a b c"], {"min_runs": 2}, 2, "the gate needs 2 runs"),
    ],
)
def test_the_verdict_is_that_of_lint(tmp_path, trails, gate, code, why):
    (rules := tmp_path / "rules.json").write_text(
        json.dumps({"transitions": {"a": "b", "b": ["a", "c"]}, "gate": gate})
    )
    records = [event for trail in trails for event in events(trail, trail)]
    html = command(tmp_path, records, "--rules", str(rules))
    assert CliRunner().invoke(main, ["lint", str(tmp_path / "trace.jsonl"), "--rules", str(rules)]).exit_code == code
    assert re.findall(r"<strong>\W*(Passed|Failed|Too few)", html) == [("Passed", "Failed", "Too few")[code]]
    assert why in html


def test_names_are_text_and_never_markup(written):
    html = written(load([{"run_id": name, "state": state} for name in AWKWARD for state in AWKWARD], {"a b": ["a-b"]}))
    assert html.count("<script") == html.count("</script") == written(load("a b c")).count("<script")
    assert "\x1b" not in html
    assert {run["run"] for run in listed(html)} == set(AWKWARD)


@pytest.mark.parametrize(
    "records",
    [calls("a 0-10 args=s3cret result=s3cret"), [{"state": "a", "prompt": "s3cret"}]],
    ids=["spans", "events"],
)
def test_content_is_shown_only_when_asked_for(tmp_path, records):
    assert "s3cret" not in command(tmp_path, records)
    assert "s3cret" in command(tmp_path, records, "--content")


def test_analyses_are_split_by_a_field(tmp_path):
    records = [{**event, "model": f"model-{run}"} for run in "xy" for event in events("a b!", run)]
    split, whole = command(tmp_path, records, "--by", "model"), command(tmp_path, records)
    assert "<caption>model-y</caption>" in split
    assert "The totals of the runs, by model." in split
    assert re.findall("u003csvg.*u003c/svg", split) == re.findall("u003csvg.*u003c/svg", whole) != []


def test_runs_with_no_times_get_counts_and_no_zeros(written):
    html = written(load([{"state": "a"}, {"state": "b"}]))
    assert "Median time" not in html
    assert "0 ms" not in html


def test_the_rounds_of_a_path_are_folded(written):
    assert "a &gt; [b &gt; c] x3 &gt; ad &gt; d<" in written(load("a b c b c b c ad d"))


def test_a_run_that_cannot_be_judged_is_not_said_to_break_a_rule(written):
    records = [{"run_id": "small", "state": "a", "x": 1}, {"run_id": "blank", "state": "a"}]
    html = written(load(records, {"states": {"a": {"when": "x > 5"}}}))
    assert ">1 broke a rule<" in html
    assert ">1 could not be judged<" in html


def test_what_was_skipped_is_told(written):
    assert "Note: skipped" in written(load([*events("a b c"), {"message": "hello"}], ABC))


def test_a_rare_fault_is_not_crowded_out(written, monkeypatch):
    monkeypatch.setattr(listing, "_MAX_RUNS", 20)
    common = [event for run in range(50) for event in events("a c", f"common-{run}")]
    html = written(load([*common, *events("b c", "rare")], ABC))
    assert "rare" in [run["run"] for run in listed(html)]
    assert "20 of the 51 with errors" in html


@pytest.mark.slow
def test_long_bad_runs_stay_within_the_size(written):
    row = pl.int_range(600_000)
    frame = pl.select(run_id=(row // 200).cast(pl.String), state=pl.lit("a" * 40), ts=row + 1_800_000_000)
    html = written(tracekit.load(frame, {"a" * 40: ["b"]}))
    assert timelines._MAX_BYTES * 0.9 < len(html.encode()) < 15_000_000


@pytest.mark.parametrize("starts", [True, False])
def test_open_starts_a_browser_or_says_that_it_cannot(cli, folder, monkeypatch, tmp_path, starts):
    asked = []
    monkeypatch.setattr("webbrowser.open", lambda address: asked.append(address) or starts)
    done = cli("report", folder("trace.jsonl", events("a b")), "-o", "a report.html", "--open")
    assert (done.exit_code, asked) == (0, [(tmp_path / "a report.html").as_uri()])
    assert ("no browser could be started" in done.stderr) != starts


def test_open_needs_a_file(cli, folder):
    done = cli("report", folder("trace.jsonl", events("a b")), "-o", "-", "--open")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "--open needs a file" in done.stderr
