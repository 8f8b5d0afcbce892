import json
import re

import pytest

from tests.support.cases import spans

CASES = {
    "p > a > b > z": ["p 10-500", "  a 20-30", "  b 40-50", "z 600-700"],
    "p > (a | b) > z": ["p 10-500", "  a 20-60", "  b 40-50", "z 600-700"],
    "(p | q) > (a | b)": ["p 10-500", "  a 30-60", "q 20-500", "  b 40-70"],
    "p > (a | q) > b": ["p 10-500", "  a 20-400", "q 30-500", "  b 40-70"],
    "p > q > p": ["p 10-500", "  q 20-400", "    p 30-50"],
    "p > a": ["p 10-500", "  a 10-11"],
}


def write(folder, lines):
    calls = (re.sub(r"^ *", r"  \g<0>tool ", line) for line in lines)
    return folder("t.jsonl", spans("\n".join(["agent m 0-900", *calls])))


@pytest.mark.parametrize("trail", CASES)
def test_a_step_is_not_parallel_to_those_inside_it(folder, cli, trail):
    file = write(folder, CASES[trail])
    assert cli("show", file, "--oneline").stdout.endswith(f"  {trail}\n")
    assert trail in cli("stats", file, "--view", "paths", "--format", "csv").stdout
    assert ("┌" in cli("show", file).stdout) == ("|" in trail)


def test_moves_lead_into_a_step_and_out_of_it(folder, cli):
    done = cli("stats", write(folder, CASES["p > a > b > z"]), "--view", "transitions", "--format", "json")
    moves = {(each["from"], each["to"]) for each in json.loads(done.stdout)["transitions"] if each["from"]}
    assert moves == {("p", "a"), ("a", "b"), ("b", "z")}


@pytest.mark.parametrize(
    ("lines", "peak"),
    [
        (CASES["p > q > p"], 1),
        (["p 10-500", "  q 15-90", "    p 20-60", "    p 40-50"], 2),
        (["p 10-500", "  q 15-90", "    p 20-60", "p 30-50"], 2),
    ],
)
def test_a_state_inside_itself_counts_once_at_its_peak(folder, cli, lines, peak):
    states = json.loads(cli("stats", write(folder, lines), "--format", "json").stdout)["states"]
    assert [each["peak_concurrency"] for each in states if each["state"] == "p"] == [peak]
