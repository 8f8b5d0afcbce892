"""Diagrams and other programs' exports as rule files."""

import json

import pytest

import tracekit
from tests.support.cases import PUBLIC, RECORDINGS, found, load, needs_public, trail
from tracekit.errors import TracekitError
from tracekit.rulefiles.importers import imported
from tracekit.rules.document import Problems, from_yaml

FORK = (
    "stateDiagram-v2\nstate f <<fork>>\nstate j <<join>>\nstate c <<choice>>\n[*] --> a\na --> f\nf --> b\nb --> b2\n"
    "b2 --> j\nf --> c\nc --> x\nc --> y\nx --> j\ny --> j\nj --> z\nz --> [*]"
)
REGIONS = "stateDiagram\n[*] --> P\nstate P {\n[*] --> a\na --> b\n--\n[*] --> x\nx --> y\n}\nP --> z\nz --> [*]"
MACHINE = {
    "id": "m",
    "initial": "a",
    "on": {"quit": ".z"},
    "states": {
        "a": {"on": {"go": "gate"}},
        "gate": {"always": [{"target": "work", "cond": "ready"}, "a"]},
        "work": {
            "initial": "one",
            "onDone": "both",
            "states": {"one": {"after": {"5": "two"}}, "two": {"type": "final"}},
        },
        "both": {
            "type": "parallel",
            "states": {"l": {"initial": "x", "states": {"x": {"on": {"end": "#m.z"}}}}, "r": {}},
        },
        "z": {"type": "final"},
    },
}


def read(text, file="rules.mmd"):
    return imported(text, file, lambda: from_yaml(text, file, Problems()))


def moves(text, file="rules.mmd"):
    rows = read(text, file)[0].value["transitions"].value
    targets = {name: [each.value for each in row.value] for name, row in rows.items()}
    return " ".join(f"{a}>{b if isinstance(b, str) else b['to'].value}" for a, row in targets.items() for b in row)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("graph TD; a-->b-->c;", "a>b b>c"),
        ("graph\na --> scale\nscale & a --> c\nstyle ~~~ c\ndirection [D] --> c", "a>scale a>c scale>c direction>c"),
        ("graph\nclassDef x fill:red; a --> b\nclass a x;", "a>b"),
        ("graph\na --> q@{\nlabel: Is it so\nshape: diam\n}\nq --> b[Review\nit]\n--> ok?", "a>b b>ok?"),
        ("graph\na -->\nb -- two\nlines --> c\nc -->|two\nlines|\nd &\ne", "a>b b>c c>d c>e"),
        ('graph\na[sad :(] --> b(["x\n] y"]) %% (\nb --o c\nc -. so .-> d\nd>flag] --> e', "a>b b>c c>d d>e"),
        ("flowchart LR\na[A] & b(B) ==> c([C]):::x", "a>c b>c"),
        ('flowchart\na -- yes --> q{"ok?"}\nq -.->|no| a\nq -. so .-> b[/B/]', "a>a a>b"),
        ("flowchart\na <--> b\na ~~~ c\nb --- c[(C)]", "a>b b>a b>c"),
        ("flowchart\ns([Start]) --> a-1 --> q@{ shape: diam } --> b --> e((End))", "a-1>b"),
        ("flowchart\na --> S\nsubgraph S [Two]\nb --> c\nend\nS --> d", "a>b b>c b>d c>d"),
        ('stateDiagram-v2\nstate "a #quot;#35;" as s0\ns1 : b\n[*] --> s0\ns0-->s1:::x: go', 'a "#>b'),
    ],
)
def test_a_drawing_gives_its_moves(text, expected):
    assert moves(text) == expected


@pytest.mark.parametrize(
    ("text", "steps", "findings"),
    [
        (FORK, "a b y b2 z", []),
        (FORK, "a b x z", ["missing-prerequisite z"]),
        (FORK, "a b b2 z", ["missing-prerequisite z"]),
        (REGIONS, "a x y b z", []),
        ("graph TD\nA[read] --> B[write]", "read B", []),
        ("graph TD\na --> B[Failed]\na --> c", "a Failed", ["failed-run B"]),
    ],
)
def test_runs_are_checked_against_a_drawing(text, steps, findings, tmp_path):
    (tmp_path / "rules.mmd").write_text(text)
    assert found(load(steps, tmp_path / "rules.mmd")) == findings


@pytest.mark.parametrize("target", ["v1\\.2", "#m.v1\\.2", "#x\\.y"])
def test_a_dot_in_a_key_may_be_escaped(target):
    machine = {"id": "m", "initial": "a", "states": {"a": {"on": {"N": target}}, "v1.2": {"id": "x.y"}}}
    assert moves(json.dumps(machine), "rules.json") == "a>v1.2"


def test_all_mistakes_have_the_lines_of_the_page():
    with pytest.raises(TracekitError, match=r"(?s)a\.md:5: cannot read.*a\.md:6: `S` is never closed"):
        read("# Title\n\n```mermaid\nstateDiagram-v2\na -> b\nstate S {\n```\n", "a.md")


@pytest.mark.parametrize(
    "text", ["graph: [nodes]\nnodes: [edges]\nedges: []", "initial: a\nstates: {a: {timeout: 5s}}"]
)
def test_an_ordinary_file_is_left_alone(text):
    assert read(text, "rules.yaml") is None


@pytest.mark.parametrize("name", ["langgraph-graph.json", "langgraph-graph.mmd"])
def test_a_fan_out_needs_every_branch(name):
    steps = "ReadingTicket IdentifyingService SearchDocs SearchCode {} Analyzing Generating AwaitingApproval CreatingPR"
    assert found(load(steps.format("SearchTickets"), RECORDINGS / name)) == []
    assert found(load(steps.format(""), RECORDINGS / name)) == ["missing-prerequisite Analyzing"]


def test_a_snapshot_in_which_nothing_changed_is_no_step():
    runs = tracekit.load(RECORDINGS / "xstate-rejected.jsonl", RECORDINGS / "xstate-machine.json")
    assert (trail(runs), found(runs)) == ("drafting approval drafting approval sending sent", [])


@pytest.mark.parametrize(("event", "findings"), [("go", []), ("other", ["illegal-transition a>work.one"])])
def test_nested_parallel_and_passing_states(event, findings, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(MACHINE))
    seen = [("init", "a"), (event, {"work": "one"}), ("timer", {"both": {"r": {}, "l": "x"}}), ("end", "z")]
    records = [
        {"type": "@xstate.snapshot", "sessionId": "x:0", "event": {"type": cause}, "snapshot": {"value": value}}
        for cause, value in seen
    ]
    assert found(load(records, tmp_path / "m.json")) == findings


def test_what_cannot_be_checked_is_noted():
    assert (
        "m.json:1: guards are code, so a guarded move is always allowed: ready"
        in read(json.dumps(MACHINE), "m.json")[1]
    )


def test_n8n_takes_branches_in_turn():
    links = {"a": {"main": [[{"node": "b"}, {"node": "c"}]]}, "m": {"ai_languageModel": [[{"node": "b"}]]}}
    workflow = {"nodes": [{"name": name} for name in "abcm"], "connections": links}
    assert moves(json.dumps(workflow), "w.json") == "a>b a>c b>c c>b"


@needs_public
@pytest.mark.parametrize("folder", ["mermaid", "xstate", "n8n"])
def test_public_files_load(folder):
    for path in (PUBLIC / folder).iterdir():
        assert len(tracekit.Rules.load(path).states) > 1
