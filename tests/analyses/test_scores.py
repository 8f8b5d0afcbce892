import random
from pathlib import Path

import polars as pl
import pytest

import tracekit
from tracekit.analyses.contrast import contrast, contrast_remarks
from tracekit.errors import TracekitError
from tracekit.render.stats import headline
from tracekit.steps.error_messages import masked

AIRLINE = Path("../shared/public/tau-runs/airline/gpt-4o.json.gz")


@pytest.fixture(scope="module")
def airline():
    if not AIRLINE.exists():
        pytest.skip("needs the public runs")
    return tracekit.load(AIRLINE)


def graded(runs, task_of):
    events = [{"run": n, "state": "ab"[n % 2], "grade": n % 2, "job": task_of(n)} for n in range(runs)]
    return tracekit.load(events, score="grade", task="job")


def test_the_published_figures(airline, tmp_path):
    assert airline.trials["pass_all"].round(3).to_list() == [0.42, 0.273, 0.22, 0.2]
    assert airline.errors["count"][0] == 24
    assert airline.contrast["feature"][0] == "visits transfer_to_human_agents"
    assert all(airline.plot(view).data for view in ("trials", "errors"))
    airline.report(tmp_path / "r.html")
    assert all(said in (tmp_path / "r.html").read_text(encoding="utf-8") for said in ("84 passed", "116 failed"))
    assert f">{airline.contrast['q_by_task'][0]:.3g}<" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("block", [1, 4])
def test_shuffled_scores_show_no_difference(airline, block):
    """Blocks of four shuffle whole tasks, whose trials stay alike."""
    runs, chance, claims = airline._results.main.runs.sort("task", pl.col("run").cast(pl.String)), random.Random(1), 0
    blocks = [runs["passed"][at : at + block] for at in range(0, len(runs), block)]
    for _ in range(20):
        chance.shuffle(blocks)
        found = contrast(airline._results, runs.with_columns(pl.concat(blocks)))
        claims += (found["q" if block == 1 else "q_by_task"] <= 0.05).any()
    assert claims <= 1


@pytest.mark.parametrize(
    ("size", "tasks", "found", "said"),
    [(40, 40, ["visits a", "visits b"], "not cause"), (6, 6, [], "too few"), (40, 2, [], "too few")],
)
def test_a_contrast_needs_enough_tasks(size, tasks, found, said):
    runs = graded(size, lambda n: n % tasks)
    assert runs.contrast["feature"].to_list() == found
    assert said in contrast_remarks(runs._results, runs._results.main.runs, runs.contrast)[-1]
    assert runs.plot("contrast").layout.title.subtitle.text.count(said) == 1


@pytest.mark.parametrize(
    ("grade", "bar", "passed"),
    [(True, 5, True), (False, 0, False), (0, 0, True), (0.9, None, False), ("n/a", None, None), ("NaN", None, None)],
)
def test_a_score_on_the_last_event(grade, bar, passed):
    events = [{"run": "a", "state": "x"}, {"run": "a", "type": "workflow.completed", "grade": grade}]
    runs = tracekit.load(events, score="grade", pass_score=bar)
    assert runs.runs["passed"].to_list() == [passed]
    assert any("--score" in note for note in runs.notes) == (passed is None)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("can't find 'Ann Lee' in order #W123", "can't find <text> in order <id>"),
        ("ann@example.com paid 12.50", "<email> paid <n>"),
        ("no file /home/ann/a.txt\nits content", "no file <path>"),
        ("bad password: hunter", "bad password: <secret>"),
        ('{"error": {"message": "timeout after 30"}}', "timeout after <n>"),
    ],
)
def test_values_are_masked(text, shown):
    assert masked(pl.Series([text])).to_list() == [shown]


@pytest.mark.parametrize("view", ["trials", "contrast"])
def test_a_group_is_scored_as_if_it_were_alone(view):
    def load(*models):
        grades = [(model, n, n % 2 == (model == "old")) for model in models for n in range(40)]
        events = [{"run": f"{m}{n}", "state": f"<i>{n % 2}", "grade": g, "job": n, "model": m} for m, n, g in grades]
        return tracekit.load(events, score="grade", task="job")

    both = load("old", "new")
    assert both.stats(view, "model").filter(group="old").drop("group").rows() == load("old").stats(view).rows() != []
    assert "<i>" not in str(both.plot(view, "model").layout.yaxis.ticktext)


@pytest.mark.parametrize(("fields", "close"), [({"score": "grde"}, "grade"), ({"task": "about.jb"}, "about.job")])
def test_a_field_that_no_run_has_is_an_error(fields, close):
    with pytest.raises(TracekitError, match=f"no run has the .*did you mean `{close}`"):
        tracekit.load([{"run": 1, "state": "a", "grade": 1, "about": {"job": 1}}], **fields)


def test_endings_rules_and_scores_stay_apart():
    events = [{"run": n, "state": "a", "grade": grade} for n, grade in enumerate([1, 0, 0, None, "good"])]
    runs = tracekit.load([*events, {"run": 0, "state": "a"}], {"states": {"a": {"max_visits": 1}}}, score="grade")
    assert list(headline(runs._results).values()) == [
        "ended: 5 normally",
        "rules: 4 with no error finding, 1 with errors",
        "score: 1 passed (33.3%), 2 failed, 1 with no score, 1 not a number",
    ]


def test_without_scores_an_error_is_no_discovery():
    trails = ["slow pay! pay", "fast pay"] * 20
    events = [
        {"run": n, "state": step.strip("!"), "status": "error" if "!" in step else "ok"}
        for n, trail in enumerate(trails)
        for step in trail.split()
    ]
    found = set(tracekit.load(events).contrast["feature"])
    assert "visits slow" in found
    assert "moves pay -> pay" not in found


def test_spilled_runs_give_the_same_views(tmp_path):
    options = {"traces": "sample_traces/simulated/refunds.jsonl", "score": "solved", "task": "case"}
    held, spilled = tracekit.load(**options), tracekit.load(**options, memory="20KB", spill=tmp_path)
    assert len(spilled._results.main.parts) > 1
    for view in ("trials", "flaky", "contrast", "errors"):
        assert held.stats(view).rows() == spilled.stats(view).rows() != []
    assert held.plot("flaky").data
