import json

import pytest

from tests.support.cases import events, spans


@pytest.fixture
def against(folder, cli):
    def show(records, *options, run="x", other="y"):
        return cli("show", folder("t.jsonl", records), "--id", run, "--against", other, *options)

    return show


def differences(result):
    return " ".join(row["difference"] or "=" for row in json.loads(result.stdout)["alignment"])


def paying(run, *arguments):
    return [event | {"args": each} for event, each in zip(events("pay " * len(arguments), run), arguments, strict=True)]


@pytest.mark.parametrize(
    ("mine", "theirs", "found", "conclusion"),
    [
        ("a b", "a b", "= =", "take the same steps. --content compares their arguments too."),
        ("a c", "a b c", "= missing =", "part at step 2, after 1 equal step: only y has b."),
        ("a b c", "a b", "= = extra", "part at step 3, after 2 equal steps: only x has c."),
        ("d b", "a b", "state =", "part at step 1: x has d, and y has a."),
        ("a b!", "a b", "= status", "part at step 2, after 1 equal step: x has b (failed), and y has b."),
        ("a b", "a b! b", "= missing =", "part at step 2, after 1 equal step: only y has b (failed)."),
        ("a b c", "a d a b c", "= missing missing = =", "part at step 2, after 1 equal step: only y has d."),
    ],
)
def test_two_runs_are_aligned(against, mine, theirs, found, conclusion):
    records = events(mine, "x") + events(theirs, "y")
    assert differences(against(records, "--format", "json")) == found
    assert against(records).stdout.splitlines()[-1] == f"The runs {conclusion}"


def test_arguments_count_and_show_only_with_content(against):
    records = paying("x", {"to": "ann", "sum": 1}, {"to": "bob", "sum": 2}) + paying(
        "y", {"sum": 1.0, "to": "ann"}, {"to": "eve", "sum": 2}
    )
    assert differences(against(records, "--format", "json")) == "= ="
    assert "ann" not in against(records).stdout + against(records, "--format", "json").stdout
    assert json.loads(against(records, "--content", "--format", "json").stdout)["first_difference"]["run"]["step"] == 2
    assert against(records, "--content").stdout.splitlines()[3:] == [
        "x           y",
        "  1 pay       1 pay",
        "  2 pay  ~    2 pay",
        "       < args.to = bob",
        "       > args.to = eve",
        "",
        "The runs part at step 2, after 1 equal step: pay has other arguments.",
    ]


def test_a_repeated_call_is_paired_by_its_arguments(against):
    records = paying("x", {"n": 1}, {"n": 3}) + paying("y", {"n": 1}, {"n": 2}, {"n": 3})
    assert differences(against(records, "--content", "--format", "json")) == "= missing ="


def test_the_order_of_parallel_steps_is_no_difference(against):
    records = spans("agent m 0-99;   tool a 0-50;   tool b 5-50; agent m 100-199;   tool b 100-150;   tool a 105-150")
    result = against(records, "--level", "tools", "--format", "json", run=f"{1:032x}", other=f"{2:032x}")
    assert differences(result) == "= ="


@pytest.mark.parametrize(
    ("other", "heads"), [("d/f#2", ["1", "2"]), ("d/g#1", ["f#1", "g#1"]), ("e/f#1", ["d/f#1", "e/f#1"])]
)
def test_a_shared_file_or_folder_is_left_out_of_the_heads(against, other, heads):
    result = against(events("a", "d/f#1") + events("a", other), run="d/f#1", other=other)
    assert result.stdout.splitlines()[3].split() == heads


def test_each_side_shows_its_findings(against, folder):
    rules = folder("r.yaml", "rules: {no-b: {for: b, must: 'false', message: Never}}")
    shown = against(events("b a c", "x") + events("a c b", "y"), "--rules", rules).stdout.splitlines()
    found = [(shown[at - 1].split(), line.strip()) for at, line in enumerate(shown) if "error[" in line]
    assert [line for _, line in found] == ["< error[no-b]: Never", "> error[no-b]: Never"]
    assert (found[0][0][:2], found[1][0][-2:]) == (["1", "b"], ["3", "b"])


TRIALS = [
    event | {"grade": grade, "case": case}
    for run, trail, grade, case in [
        ("x", "a b c", 0, "one"),
        ("also-failed", "a b c", 0, "one"),
        ("far", "d e", 1, "one"),
        ("near", "a b d c", 1, "one"),
        ("other-task", "a b c", 1, "two"),
        ("lost", "a", 0, "three"),
        ("ungraded", "a", None, "three"),
    ]
    for event in events(trail, run)
]
GRADED = "--score grade --task case"


@pytest.mark.parametrize("view", [[], ["--oneline"]])
@pytest.mark.parametrize(("run", "grade"), [("x", "score 0 (not passed)"), ("far", "score 1 (passed)")])
def test_a_run_is_shown_with_its_score(cli, folder, view, run, grade):
    assert grade in cli("show", folder("t.jsonl", TRIALS), *GRADED.split(), "--id", run, *view).stdout.splitlines()[0]


@pytest.mark.parametrize(("run", "closest"), [("x", "near"), ("near", "far")])
def test_the_closest_passed_run_is_another_of_the_same_task(against, run, closest):
    result = against(TRIALS, *GRADED.split(), "--format", "json", run=run, other="passed")
    assert json.loads(result.stdout)["against"]["run"] == closest


@pytest.mark.parametrize(
    ("run", "other", "options", "message"),
    [
        ("x", "passed", "", "no run has a score"),
        ("x", "passed", "--score grade", "run x has no task"),
        ("lost", "passed", GRADED, "no other run of task `three` passed (it has 1 other run, 1 with no score)"),
        ("x", "nobody", "", "`nobody` is no run's id"),
        ("x", "x", "", "name two different runs"),
        ("x", "far", "--oneline", "add no filter or view"),
    ],
)
def test_what_cannot_be_compared_is_explained(against, run, other, options, message):
    result = against(TRIALS, *options.split(), run=run, other=other)
    assert (result.exit_code, message in result.stderr) == (2, True)
