import json
import shutil
import subprocess
import sys
from itertools import pairwise, product
from xml.etree import ElementTree

import pytest

from tests.support.cases import ABC, ROOT, SAMPLES, events, load
from tracekit import Rules
from tracekit.render.diagram import dot
from tracekit.wording import visible

AWKWARD = [
    *("end", "a b", "a-b", "ns:tool", "<script>", 'say "hi"', "it's", "a\\N", "b\\", "c\\\\d", "审核", "🚀", "state"),
    *("note", "a --> b", "%% x", "{x}", "&lt;", "#35;", "`x`", "__x__", "\x1b[31m", "two\nlines", "direction LR", "s0"),
]
TABLES = {
    "awkward": {source: [target] for source, target in pairwise(AWKWARD)},
    "keywords": {"default": ["click"], "click": ["class"], "class": ["root"], "root": ["any_state"]},
    "anywhere": {"a": ["b"], "b": ["c"], "*": ["help"]},
    "awkward anywhere": {"a b": ["end"], "*": ["x y"]},
    "recovery": {
        "transitions": {"a": ["failed", "b"]},
        "states": {"failed": {"on_error": "c"}, "a": {"on_error": "d"}},
    },
    "groups": {
        "transitions": {"a": ["look"], "look": ["checks"], "checks": ["z"], "*": ["help"]},
        "states": {"look": {"any_of": ["find_*", "read"]}, "checks": {"all_of": ["test", "lint"]}},
    },
    "groups in groups": {
        "transitions": {"a": ["outer"], "outer": ["z"]},
        "states": {"outer": {"any_of": ["inner", "b"]}, "inner": {"any_of": ["c", "inner"]}},
    },
    "shared members": {
        "transitions": {"g": ["m"], "m": ["h"], "h": ["z"]},
        "states": {"g": {"any_of": ["a", "b"]}, "h": {"any_of": ["b", "c"]}},
    },
    "nested": {"transitions": ABC, "states": {"b": {"machine": str(ROOT / "rules" / "agent-loop.yaml")}}},
}
TABLES |= {path.stem: path for path in sorted((ROOT / "rules").glob("*.yaml")) if "\ntransitions:" in path.read_text()}
MERMAID = ROOT / "tests" / "mermaid"


def moves(diagram, mark=None):
    return {(move.source, move.target): move.count for move in diagram._model.moves if not mark or mark in move.marks}


def captions(diagram):
    return {state.name: state.captions for state in diagram._model.states}


def svg(diagram):
    return ElementTree.fromstring(dot.picture(diagram._model, "svg"))


@pytest.mark.parametrize("table", TABLES)
def test_a_table_drawn_as_mermaid_reads_back_with_the_same_moves(table, folder):
    rules = Rules.load(TABLES[table])
    again = Rules.load(folder("drawn.mmd", rules.diagram().mermaid()))
    assert set(again.states) == set(rules.states)
    pairs = list(product([None, *rules.states], rules.states))
    assert [pair for pair in pairs if again.can_move(*pair)] == [pair for pair in pairs if rules.can_move(*pair)]


@pytest.mark.external
@pytest.mark.skipif(
    not (shutil.which("node") and (MERMAID / "node_modules").is_dir()), reason="no Mermaid; run `make browser-tools`"
)
def test_the_real_mermaid_parser_finds_every_arrow():
    texts = [Rules.load(table).diagram().mermaid() for table in TABLES.values()]
    records = [{"run_id": "r", "state": name} for name in [*AWKWARD[::-1], "stranger"]]
    texts += [load(records, TABLES["awkward"]).diagram().mermaid(), load("a c x", ABC).diagram().mermaid()]
    done = subprocess.run(["node", MERMAID / "parse.js"], input=json.dumps(texts), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [text.count(" --> ") for text in texts]


def test_awkward_names_are_shown_as_they_are():
    shown = {each.text for each in svg(Rules.load(TABLES["awkward"]).diagram()).iterfind(".//{*}text")}
    assert set(map(visible, AWKWARD)) - shown == set()


@pytest.mark.parametrize(
    ("trail", "mark", "marked"),
    [
        ("a b c", "illegal", {}),
        ("a c", "illegal", {("a", "c"): 1}),
        ("b c", "illegal", {(None, "b"): 1}),
        ("a b! c", "illegal", {("b", "c"): 1}),
        ("a c", "untaken", {("a", "b"): 0, ("b", "c"): 0}),
        ("a x b c", "unknown", {("a", "x"): 1}),
    ],
)
def test_moves_are_marked(trail, mark, marked):
    assert moves(load(trail, ABC).diagram(), mark) == marked


def test_a_page_can_find_each_state_and_move():
    diagram = load("a c", ABC).diagram()
    classes = {each.get("id"): each.get("class").split() for each in svg(diagram).iterfind(".//{*}g[@class]")}
    assert all("state" in classes[state.id] for state in diagram._model.states)
    assert all({"move", *move.marks} <= {*classes[move.id]} for move in diagram._model.moves)


def test_min_share_never_hides_an_illegal_move():
    records = [*events("a c", "bad"), *events("a d", "rare"), *(e for run in "12345678" for e in events("a b c", run))]
    diagram = load(records, {"a": ["b", "d"], "b": ["c"]}).diagram(min_share=0.2)
    assert moves(diagram) == {(None, "a"): 10, ("a", "b"): 8, ("b", "c"): 8, ("a", "c"): 1, ("c", None): 9}
    assert diagram.notes == ["left out 2 moves and 1 state that under 20% of runs took"]


def test_one_run_has_its_steps_numbered():
    text = load([*events("a b! b c", "one"), *events("a c", "two")], ABC)["one"].diagram().mermaid()
    assert "b --> b : step 3" in text
    assert "illegal" not in text


def test_runs_with_no_times_get_counts():
    assert captions(load([{"run_id": "r", "state": "a"}]).diagram()) == {"a": ("1 visit",)}


def test_a_huge_graph_is_thinned_with_a_note():
    names = [f"n{number}" for number in range(2000)]
    table = {source: [target] for source, target in pairwise(names)}
    for diagram in (Rules.load(table).diagram(), load(" ".join(names)).diagram()):
        assert "of 2,000 states" in diagram.notes[0]
        assert diagram.notes[0] in "".join(svg(diagram).itertext())


@pytest.mark.parametrize(
    ("name", "start"),
    [("d.svg", b"<?xml"), ("d.PNG", b"\x89PNG"), ("d.pdf", b"%PDF"), ("d.dot", b"digraph"), ("d.mmd", b"stateDiagram")],
)
def test_the_name_picks_the_format(name, start, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert cli("diagram", SAMPLES / "loan", "--rules", "loan", "-o", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "nothing to draw"),
        (["-r", "loan", "-o", "d.gif"], "end it in .svg"),
        (["-r", "loan", "--id", "x"], "name the traces"),
        ([SAMPLES / "loan", "--id", "nobody"], "is no run's id"),
        ([SAMPLES / "loan", "--min-share", "5"], "5% or 0.05"),
    ],
)
def test_a_mistake_is_explained(arguments, words, cli, folder):
    done = cli("diagram", *arguments)
    assert (done.exit_code, words in done.stderr) == (2, True)


def test_jupyter_gets_both_pictures():
    assert set(Rules.load(ABC).diagram()._repr_mimebundle_()) == {"image/svg+xml", "image/png"}


def test_drawing_rules_needs_no_polars():
    code = "import sys, tracekit; tracekit.Rules.load('loan').diagram().dot(); assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_under_a_policy_the_moves_to_steps_at_fault_stand_out_and_stay():
    rules = {"states": {"wipe": {"max_visits": 0}, "ship": {"requires": "test"}, "unused": {}}}
    trails = ["test edit ship", "edit ship", "read wipe", *(f"tool{number} read" for number in range(100))]
    runs = load([step for number, trail in enumerate(trails) for step in events(trail, f"r{number}")], rules)
    for diagram in (runs.diagram(min_share=0), runs.diagram(min_share=1)):
        assert moves(diagram, "findings") == {("edit", "ship"): 2, ("read", "wipe"): 1}
        assert "! forbidden" in captions(diagram)["wipe"]
        assert "unused" not in captions(diagram)
    assert "edit --> ship : \N{BALLOT X} 2 (1 at fault)" in diagram.mermaid()
    assert "edit --> ship : \N{BALLOT X} 2 runs, finding in 1 run" in runs.diagram().mermaid()
    assert "! forbidden in 1 run" in captions(runs.diagram())["wipe"]
