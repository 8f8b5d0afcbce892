import csv
import io
import json

import polars as pl
import pytest
from click.testing import CliRunner

import tracekit
from tests.support.cases import ABC, EPOCH, calls, events, figures, load
from tracekit.analyses.views import VIEWS
from tracekit.cli import main
from tracekit.render.csv_output import csv_text

WITHOUT_SCORES = [view for view in VIEWS if view not in ("trials", "flaky", "contrast")]  # Those are in test_scores.py.


def runs_of(*trails, **fields):
    return [event | fields for number, trail in enumerate(trails) for event in events(trail, f"{fields}{number}")]


def lasting(*seconds):
    return [
        {"run_id": f"r{number}", "state": state, "ts": EPOCH + at}
        for number, length in enumerate(seconds)
        for state, at in (("a", 0), ("b", length))
    ]


def stats(tmp_path, records, *options):
    path = tmp_path / "trace.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return CliRunner().invoke(main, ["stats", str(path), *options])


@pytest.mark.parametrize(
    ("listed", "peaks"),
    [("a 0-10, a 10-20", {"a": 1}), ("a 0-90, a 10-30, a 20-40, b 25-60, a 50-60", {"a": 3, "b": 1})],
)
def test_peak_concurrency(listed, peaks):
    assert figures(load(calls(listed)), "peak_concurrency") == peaks


@pytest.mark.parametrize("listed", ["a 0-10, b 20-40, c 21-50, d 60-70", "a 0-10, c 20-30, b 25-50, d 60-70"])
def test_thread_timing_does_not_change_a_path(listed):
    assert load(calls(listed)).paths["path"].to_list() == ["a > (b | c) > d"]


def test_paths_have_shares_and_failure_rates():
    paths = load(runs_of("a b c", "a b", "a b!", "a b!"), ABC).paths
    assert paths.select("path", "runs", "share", "p50_ms").rows() == [
        ("a > b", 3, 0.75, 1000),
        ("a > b > c", 1, 0.25, 2000),
    ]
    assert paths["failure_rate"].to_list() == pytest.approx([2 / 3, 0])


def test_text_folds_the_loops_of_a_path(tmp_path):
    assert "a > [b > c] x3 > d" in stats(tmp_path, events("a b c b c b c d"), "--view", "paths").output


def test_a_name_cannot_pass_for_a_path():
    records = [*events("a b"), {"run_id": "s", "state": "a > b"}]
    assert set(load(records).paths["path"]) == {"a > b", '"a > b"'}


@pytest.mark.parametrize(
    ("trail", "pairs"),
    [
        ("a b c", []),
        ("a b! b c", []),
        ("a b?", []),
        ("a!", [("(start)", "a")]),
        ("a b! b!", [("a", "b")]),
        ("a b! c", [("a", "b")]),
        ("a b! b c!", [("b", "c")]),
        ("a c", [("a", "c")]),
        ("a b Failed", [("b", "Failed")]),
        ("a b", [("b", "(unfinished)")]),
    ],
)
def test_where_a_run_went_wrong(trail, pairs):
    assert load(trail, ABC | {"*": ["Failed"]}).failures.select("last_good", "first_failing").rows() == pairs


def test_a_step_beside_the_failing_one_is_not_the_last_good():
    assert load(calls("a 0-10, b 20-30, c 21-50 error")).failures["last_good"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("seconds", "far"),
    [
        ([10, 11, 9, 10, 12, 10, 9, 60, 90_000], [90_000, 60]),
        ([10] * 8 + [11, 50], [50]),
        ([10] * 6 + [50] * 4, []),
        ([1, 1, 500], []),
    ],
)
def test_runs_far_in_time(seconds, far):
    assert (load(lasting(*seconds)).outliers["value"] / 1000).to_list() == far


def test_a_path_is_rare_only_where_most_are_not():
    assert load(runs_of(*["a b c"] * 19, "a x c")).outliers["reason"].to_list() == [
        "took a path that no other run took; the commonest has 19 runs"
    ]
    assert load(runs_of("a b", "a b", *(f"a x{number}" for number in range(30)))).outliers.is_empty()


def test_runs_with_no_times_get_counts_and_nulls():
    runs = tracekit.load([{"run_id": "r", "state": state} for state in "ab"])
    assert runs.states.select("visits", "total_ms", "max_ms", "peak_concurrency").rows() == [(1, None, None, None)] * 2
    assert runs.paths.select("runs", "p50_ms").rows() == [(1, None)]
    assert all(runs.plot(view) for view in VIEWS)


@pytest.mark.parametrize("view", WITHOUT_SCORES)
def test_a_group_is_analysed_as_if_it_were_alone(view):
    old = runs_of(*["a b c"] * 12, "a b! b! b! b! b!", version="old")
    split = tracekit.load(iter(old + runs_of("a c", "a b", version="new")), ABC).stats(view, by="version")
    assert split.columns[0] == "group"
    assert split.filter(group="old").drop("group").rows() == tracekit.load(old, ABC).stats(view).rows() != []


@pytest.mark.parametrize(
    ("view", "by", "words"),
    [("path", None, "did you mean `paths`"), ("paths", "modle", "no run has the field `modle`")],
)
def test_a_wrong_name_is_an_error(view, by, words):
    with pytest.raises(tracekit.TracekitError, match=words):
        tracekit.load(events("a b")).stats(view, by)


@pytest.mark.parametrize("split", [(), ("--by", "model")])
@pytest.mark.parametrize("form", ["text", "json", "csv"])
@pytest.mark.parametrize("view", VIEWS)
def test_every_view_prints_and_obeys_no_escape_code(tmp_path, view, form, split):
    records = runs_of(*["a b"] * 20, "\x1b[2J 审批!", model="\x1b[31m")
    done = stats(tmp_path, records, "--view", view, "--format", form, *split)
    assert (done.exit_code, "\x1b" in done.output) == (0, False)


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_csv_holds_no_formula(text):
    frame = pl.DataFrame({text: [text], "kind": pl.Series([text], dtype=pl.Categorical), "number": [-1.5]})
    head, row = csv.reader(io.StringIO(csv_text(frame), newline=""))
    assert [head[0][0], row[0][0], row[1][0], row[2]] == ["'", "'", "'", "-1.5"]


@pytest.mark.parametrize("view", WITHOUT_SCORES)
def test_a_figure_shows_names_as_text(view):
    runs = tracekit.load(runs_of(*["a b"] * 20, "<i>$x$ <i>!", model="<i>"))
    drawn = runs.plot(view, by="model")
    names = drawn.data[0].name if view == "runs" else drawn.layout.yaxis.ticktext
    assert "&lt;i&gt;" in str(names)
    assert "<i>" not in str([names, drawn.layout.xaxis.ticktext, drawn.layout.annotations])


SCORED = [
    {"run_id": "won", "state": "a", "ts": EPOCH, "reward": 1, "cost": 0.25},
    {"run_id": "lost", "state": "a", "ts": EPOCH + 1, "reward": 0, "cost": 0.5},
    {"run_id": "unpaid", "state": "a", "ts": EPOCH + 2, "reward": 0},
]


def test_a_field_stands_beside_each_run(tmp_path):
    rows = tracekit.load(SCORED).stats("runs", by="reward").select("group", "run", "cost").rows()
    assert rows == [("1", "won", 0.25), ("0", "lost", 0.5), ("0", "unpaid", None)]
    listed, shown = (
        json.loads(CliRunner().invoke(main, [*words, "-", "--format", "json"], json.dumps(SCORED[0])).stdout)["runs"][0]
        for words in (["stats", "--view", "runs"], ["show"])
    )
    assert listed == shown | {"steps": 1}


def test_a_total_says_which_runs_it_leaves_out(tmp_path):
    assert tracekit.load(SCORED).notes == ["totals leave out what is not known: cost for 1 of 3 runs"]
    text = stats(tmp_path, SCORED, "--by", "reward").stdout
    assert "reward = 0\n2 runs, 2 steps, 0 retries, $0.5000 for 1 of them\n" in text
    lost = [bar for bar in tracekit.load(SCORED).plot("runs", by="reward").data if bar.name == "0 (2 runs)"]
    assert (lost[-1].x, lost[-1].text[0][-4:]) == ((0.5,), " (1)")


def test_a_model_with_no_price_is_noted():
    runs = tracekit.load([{"state": "a", "model": "home-made", "input_tokens": 5, "output_tokens": 5}])
    assert runs.notes == ["cost leaves out 1 model call: no price is known for home-made"]


def test_a_busy_state_with_no_time_is_plotted():
    timed = events(" ".join(f"s{number}" for number in range(30)))
    runs = tracekit.load([*timed, *[{"run_id": "untimed", "state": "busy", "status": "error"}] * 9])
    layout = runs.plot("states").layout
    assert "busy" in layout.yaxis.ticktext
    assert "errors" in [title.text for title in layout.annotations]


def test_a_split_of_an_input_that_has_changed_is_refused(tmp_path):
    (path := tmp_path / "trace.jsonl").write_text(json.dumps(SCORED[0]))
    runs = tracekit.load(path)
    path.write_text(json.dumps(SCORED[1]))
    with pytest.raises(tracekit.TracekitError, match="changed since it was loaded"):
        runs.stats(by="reward")


def test_a_part_of_an_id_finds_its_suggestions():
    with pytest.raises(KeyError, match="choose from unpaid"):
        tracekit.load(SCORED)["paid"]


def test_a_timeline_has_the_question_once_and_every_result():
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "pay", "arguments": "{}"}}]}
    turn = [call, {"role": "tool", "tool_call_id": "1", "content": "Error: no card"}]
    simulation = {"task_id": 1, "traj": [{"role": "user", "content": "Pay it"}, *turn, *turn]}
    for options, counts in ((["--content"], (1, 2)), ([], (0, 0))):
        text = CliRunner().invoke(main, ["show", "-", *options], json.dumps(simulation)).stdout
        assert (text.count("Pay it"), text.count("error = Error: no card")) == counts
