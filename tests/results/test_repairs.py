"""The smallest repair of a run that breaks the table."""

import random
import re
from functools import partial
from itertools import pairwise, product

import pytest

from tests.support.cases import ALL, calls, events, load, spans
from tracekit import Rules
from tracekit.render.github import lint_github
from tracekit.render.lint_markdown import lint_markdown
from tracekit.render.lint_text import lint_text
from tracekit.render.style import Style
from tracekit.results import repairs
from tracekit.rules.alignment import Aligner, PathStep

LINE = "transitions: {a: [b], b: [c], c: [d]}"
JOIN = "{transitions: {a: [g], g: [d]}, states: {g: {all_of: [b, c]}}}"
FAN = "transitions: {a: [b, c], b: [d], c: [d], d: [e]}"


@pytest.mark.parametrize(
    ("records", "rules", "repair", "fitness"),
    [
        ("a b c d", LINE, None, 1),
        ("a b", "states: {a: {max_visits: 1}}", None, None),
        ("a c b d", LINE, "swap c (step 2) and b (step 3)", 3 / 4),
        ("a c d", LINE, "add b before c (step 2)", 3 / 4),
        ("a d!", LINE, "add b and c before d (step 2)", 2 / 4),
        ("a b! b b c d", LINE, "remove b (step 4)", 5 / 6),
        ("a x c d", LINE, "add b before c (step 3), remove x (step 2)", 3 / 5),
        ("a c d b", LINE, "put b (step 4) before c (step 2)", 3 / 5),
        ("a x", LINE, "add b, c and d at the end, remove x (step 2)", 1 / 5),
        ("a", "transitions: {a: [failed, b], b: [c], '*': [stop]}", "add b and c at the end", 1 / 3),
        ("a c", "transitions: {a: [get_*], get_*: [c]}", "add get_* before c (step 2)", 2 / 3),
        (
            "a! u c",
            "{transitions: {a: [b], u: [b], b: [c]}, states: {a: {on_error: [u]}}}",
            "add b before c (step 3)",
            3 / 4,
        ),
        ("Idle Reasoning Action", "agent-loop", "remove Action (step 3), add Completion at the end", 2 / 4),
        ("a! b c d", LINE, "add a before b (step 2)", 4 / 5),
        ("a c b d", f"{{{LINE}, checks: {{illegal-transition: 'off'}}}}", None, None),
        ("a b d", JOIN, "add c before d (step 3)", 3 / 4),
        ("b d", JOIN, "add a before b (step 1), add c before d (step 2)", 2 / 4),
        ("a d", JOIN, "add b and c before d (step 2)", 2 / 4),
        (calls("a 0-10, b 20-40, c 21-41, e 50-60"), FAN, "add d before e (step 4)", 4 / 5),
        (calls("a 0-10, c 20-40, b 21-41, d 50-60"), LINE, None, None),
    ],
)
def test_repair_and_fitness(records, rules, repair, fitness):
    runs = load(records, rules)
    assert all(
        told == (None if check == "failed-run" else repair) for check, told in runs.findings["check", "repair"].rows()
    )
    assert runs.runs["fitness"].item() == pytest.approx(fitness)


@pytest.mark.parametrize("records", ["a c b d", "a c d b", "b a c d", calls("a 0-10, c 20-40, b 21-41, d 50-60")])
def test_a_step_that_ran_is_not_called_skipped(records):
    hints = load(records, LINE).findings["help"]
    assert len(hints)
    assert not hints.str.contains("skipped").any()


def test_a_step_that_ran_in_a_nested_machine_is_not_called_skipped(tmp_path):
    (inner := tmp_path / "inner.yaml").write_text(LINE)
    rules = {"transitions": {"work": []}, "states": {"work": {"machine": str(inner)}}}
    tree = "agent main 0-99;   tool work 1-90;     tool a 2-3;     tool c 4-5;     tool b 6-7;     tool d 8-9"
    hints = load(spans(tree), rules).findings["help"]
    assert (len(hints), hints.str.contains("skipped").any()) == (3, False)


@pytest.mark.parametrize("render", [partial(lint_text, style=Style(False)), lint_markdown, lint_github])
def test_text_tells_one_fault_and_the_findings_stay(render):
    runs = load("a c b d", LINE)
    text = render(runs._results)
    assert (len(runs.findings), text.count("Illegal move"), text.count("repair: swap c")) == (3, 1, 1)


def test_a_search_that_takes_too_long_is_left_out(monkeypatch):
    monkeypatch.setattr(repairs, "_BUDGET", 2)
    runs = load("a c b d", LINE)
    assert runs.runs["fitness"].item() is None
    assert any("too long" in note for note in runs.notes)
    assert not runs.findings["help"].str.contains("skipped").any()


def distance(path, goal):
    """The edits between two strings, by trying them all."""
    if not path or not goal:
        return len(path) + len(goal)
    if path[0] == goal[0]:
        return distance(path[1:], goal[1:])
    swaps = [distance(path[2:], goal[2:])] if len(path) > 1 and path[1::-1] == goal[:2] else []
    return 1 + min(distance(path[1:], goal), distance(path, goal[1:]), *swaps)


@pytest.mark.parametrize("seed", range(4))
def test_a_repaired_path_is_legal_and_no_repair_is_smaller(seed):
    luck = random.Random(seed)
    table = {state: sorted({following, luck.choice("abcd")}) for state, following in ("ab", "bc", "cd")}
    ways = (f"a{''.join(each)}d" for size in range(6) for each in product("abc", repeat=size))
    legal = [way for way in ways if all(y in table[x] for x, y in pairwise(way))]
    aligner, mended = Aligner(Rules.load({"transitions": table})._machine, 10**6), []
    for run in range(20):
        path = luck.choices("abcd", k=luck.randint(1, 4))
        edits = aligner.align([PathStep(state) for state in path], must_finish=True)
        assert len(edits) == min(distance("".join(path), way) for way in legal)
        for kind, at, state in reversed(edits):
            if kind == "swapped":
                path[at : at + 2] = path[at + 1], path[at]
            else:
                path[at : at + (kind == "extra")] = [state] * (kind == "skipped")
        mended += events(" ".join(path), f"r{run}")
    assert load(mended, {"transitions": table}).findings.is_empty()


def followed(path, repair):
    """The path of someone who does what the words say, in their order."""
    steps = list(enumerate(path, 1))
    for fix in re.split(r", (?=add |remove |swap |put )", repair):
        verb, places = fix.split()[0], [number for number, _ in steps]
        named = [places.index(int(number)) for number in re.findall(r"step (\d+)", fix)]
        if verb == "swap":
            steps[named[0]], steps[named[1]] = steps[named[1]], steps[named[0]]
            continue
        if verb != "remove":
            at = len(steps) if fix.endswith("at the end") else named[-1]
            added = re.findall(r"\b(?:[a-d]|failed)\b", fix.partition(" before ")[0])
            steps[at:at] = [(None, word) for word in (added if verb == "add" else [steps[named[0]][1]])]
        if verb != "add":
            steps = [step for step in steps if step[0] != places[named[0]]]
    return " ".join(word for _, word in steps)


@pytest.mark.parametrize("seed", range(30 if ALL else 2))
def test_doing_what_a_repair_says_mends_the_run(seed):
    luck = random.Random(seed)
    group = {"g": {luck.choice(["all_of", "any_of"]): ["b", "c"]}} if seed % 2 else {}
    moves = ("ag", "gd") if group else ("ab", "bc", "cd")
    table = {state: sorted({following, luck.choice(following + "abc")}) for state, following in moves}
    states = group | {luck.choice("abc"): {"on_error": luck.choice("abcd")}}
    rules = {"transitions": table | {"*": ["failed"]}, "states": states, "checks": {"failed-run": "off"}}
    words = ["a", "b", "c", "d"] * 4 + ["a!", "b!", "c!", "x"]
    paths = {f"r{run}": luck.choices(words, k=luck.randint(1, 6)) for run in range(60)}
    findings = load([each for run, path in paths.items() for each in events(" ".join(path), run)], rules).findings
    for run, hint in findings["run", "help"].rows():
        if hint.endswith("skipped"):
            assert {word[0] for word in paths[run]}.isdisjoint(re.findall(r"\b[a-d]\b", hint))
    fixes = dict(findings.drop_nulls("repair")["run", "repair"].rows())
    assert len(fixes) > 30
    mended = [each for run, repair in fixes.items() for each in events(followed(paths[run], repair), run)]
    left = load(mended, rules).findings
    assert [(paths[run], fixes[run], check) for run, check in left["run", "check"].rows()] == []

    # A run whose repair has several parts is not mended by any single edit.
    tries = [
        each
        for run, repair in fixes.items()
        if re.search(", (add|remove|swap|put) ", repair)
        for each in neighbours(paths[run])
    ]
    tried = load([each for run, path in enumerate(tries) for each in events(" ".join(path), str(run))], rules)
    assert tried.runs.filter(errors=0, outcome="succeeded").is_empty()


def neighbours(path):
    for at in range(len(path) + 1):
        yield from ([*path[:at], state, *path[at:]] for state in "abcd")
        yield path[:at] + path[at + 1 :]
        yield path[:at] + path[at : at + 2][::-1] + path[at + 2 :]


def test_a_step_on_the_wrong_event_is_not_moved():
    records = [each | {"event": "stop"} for each in events("a b c")]
    runs = load(records, "transitions: {a: [{to: b, on: go}], b: [c]}")
    assert runs.findings["repair"].to_list() == ["remove b (step 2), add b before c (step 3)"]


def test_spilled_runs_get_the_same_repairs():
    luck = random.Random(0)
    records = [each for run in range(300) for each in events(" ".join(luck.choices("abcd", k=4)), f"r{run}")]
    whole, spilled = load(records, LINE), load(luck.sample(records, len(records)), LINE, memory="50KB")
    assert len(spilled._results.main.parts) > 1
    assert whole.findings.drop("file", "line").equals(spilled.findings.drop("file", "line"))
    assert whole.runs["fitness"].equals(spilled.runs["fitness"])
