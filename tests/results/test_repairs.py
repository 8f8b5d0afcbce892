"""The smallest repair of a run that breaks the table."""

import random
from itertools import pairwise, product

import pytest

from tests.support.cases import calls, events, load
from tracekit import Rules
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
        ("Idle Reasoning Action", "agent-loop", "add Completion at the end, remove Action (step 3)", 2 / 4),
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


def test_text_tells_one_fault_and_the_findings_stay():
    runs = load("a c b d", LINE)
    text = lint_text(runs._results, Style(False))
    assert (len(runs.findings), text.count("error["), text.count("repair: swap c")) == (3, 1, 1)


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
