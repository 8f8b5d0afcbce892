from itertools import permutations, product
from pathlib import Path

import pytest

from tests.render.test_diagram import captions, moves, svg
from tests.support.cases import ABC, events, load
from tracekit import TracekitError
from tracekit import load as load_files

TOOLS = [f"tool{number}" for number in range(10)]
TABLE = {"a": ["b", *TOOLS], "b": ["c"]} | {tool: [*TOOLS, "c", "flaky", "slow"] for tool in TOOLS}
TABLE |= {"flaky": ["c"], "slow": ["c"]}
RULES = {"transitions": TABLE, "states": {"slow": {"max_visits": 0}, "flaky": {"on_error": "c"}}}
FAULTY = ["a c", "a tool8 flaky! c", "a tool9 slow c", "a b stranger c"]
TRAILS = [*["a b c"] * 20, *(f"a {one} {two} c" for one, two in permutations(TOOLS, 2)), *FAULTY]
TAU = Path("../shared/public/tau-runs")


def records(trails):
    return [step for number, trail in enumerate(trails) for step in events(trail, f"r{number}")]


@pytest.fixture(scope="module")
def tangle():
    return load(records(TRAILS), RULES)


@pytest.mark.parametrize("detail", [None, "main", "more", "all"])
def test_no_level_hides_a_fault_or_leaves_it_unlinked(tangle, detail):
    diagram = tangle.diagram(detail=detail)
    assert moves(diagram, "illegal") == {("a", "c"): 1}
    assert "error in 1 run" in captions(diagram)["flaky"]
    assert "! forbidden in 1 run" in captions(diagram)["slow"]
    assert {("tool8", "flaky"), ("tool9", "slow"), ("b", "stranger"), ("a", "b"), ("b", "c")} <= {*moves(diagram)}


def test_each_level_adds_to_the_one_before_and_counts_the_rest(tangle):
    main, more, everything = (tangle.diagram(detail=detail) for detail in ("main", "more", "all"))
    assert {*moves(main)} < {*moves(more)} < {*moves(everything)}
    whole = len(moves(everything))
    assert f"{whole - len(moves(more))} of {whole} moves; every fault is drawn" in more.notes[0]
    assert everything.notes == []
    assert tangle.diagram().dot() == main.dot()
    drawn = {each.get("id") for each in svg(everything).iterfind(".//{*}g[@id]") if each.find("{*}path") is not None}
    assert {move.id for move in everything._model.moves} <= drawn


def test_a_small_diagram_and_a_given_share_are_not_simplified(tangle):
    small = load("a b c", ABC)
    assert small.diagram().dot() == small.diagram(min_share=0).dot()
    assert tangle.diagram(min_share=0.0).notes[0].startswith("thinned to")


@pytest.mark.parametrize(
    ("trails", "label"),
    [
        (["a b a b c", "a b c"], "a --> b : 2 runs\n"),
        (["a c", "a c"], "a --> c : \N{BALLOT X} illegal in 2 runs\n"),
        (["a b! c", "a b c", "a b c"], "b --> c : \N{BALLOT X} 3 runs, illegal in 1 run\n"),
        (["a b! b! b c", "a b c"], "b : 4 visits in 2 runs\n    b : error in 1 run\n"),
    ],
)
def test_labels_count_runs(trails, label):
    assert label in load(records(trails), {"a": ["b"], "b": ["a", "c"]}).diagram(detail="main").mermaid()


def test_faults_beyond_what_can_be_laid_out_are_counted():
    diagram = load(records(f"s{number}! end" for number in range(300))).diagram(detail="all")
    assert len(captions(diagram)) == 200
    assert "100 with faults did not fit" in diagram.notes[0]


@pytest.mark.parametrize(
    ("options", "named"), [([], True), (["--detail", "all"], False), (["--min-share", "0"], False)]
)
def test_the_command_names_the_flag_for_everything(cli, folder, options, named):
    lines = (
        f'{{"run_id": "{one}{two}", "state": "{name}"}}\n' for one, two in product(TOOLS, TOOLS) for name in (one, two)
    )
    done = cli("diagram", folder("runs.jsonl", "".join(lines)), *options)
    assert (done.exit_code, "--detail all draws everything" in done.stderr) == (0, named)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"detail": "most"}, "'main', 'more' or 'all'"), ({"detail": "all", "min_share": 0}, "one of")],
)
def test_a_wrong_level_is_explained(tangle, options, words):
    with pytest.raises(TracekitError, match=words):
        tangle.diagram(**options)


@pytest.mark.skipif(not TAU.exists(), reason="no public traces")
def test_a_real_agent_starts_narrow_enough_to_read():
    width = float(svg(load_files(TAU / "retail", "recommended").diagram()).get("viewBox").split()[2])
    assert width < 1400
