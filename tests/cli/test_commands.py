import json
import os
import subprocess
import sys

import pytest

import tracekit
from tests.support.cases import ABC, EPOCH, calls, events


@pytest.fixture
def project(folder):
    folder("tracekit.yaml", "a: [b]\nb: [c]\n")
    folder(
        "t.jsonl", [*events("a b c", "good"), *events("a c", "bad1"), *events("a c", "bad2"), *events("a b! b", "open")]
    )


def test_lint_groups_a_fault_and_gives_the_share(project, cli):
    done = cli("lint", "t.jsonl")
    assert done.exit_code == 1
    assert done.stdout.startswith(
        "error[illegal-transition]: Illegal move: a -> c\n"
        "  --> t.jsonl:5  run bad1, step 2\n"
        "   |  a > c\n"
        "   |      ^\n"
        "   = allowed after a: b  (tracekit.yaml:1)\n"
        "   = help: b was skipped\n"
        "   = in 2 of 4 runs (50.0%); also bad2\n\n"
    )
    assert done.stdout.endswith("Checked 4 runs against tracekit (level events): 3 with errors (75.0%)\n")
    assert len(json.loads(cli("lint", "t.jsonl", "--format", "json").stdout)["findings"]) == 3


def test_show_marks_failures_parallel_steps_and_where_a_run_is(project, folder, cli):
    assert cli("show", "t.jsonl", "--oneline", "--id", "op").stdout == "open  unfinished  a > b! > [b]\n"
    assert (
        "a > (b | b) > c"
        in cli("show", folder("s.jsonl", calls("a 0-5, b 10-30, b 11-20, c 40-50")), "--oneline").stdout
    )
    assert "begins several ids" in cli("show", "t.jsonl", "--id", "bad").stderr


def test_shares_add_up_with_the_time_in_no_step(folder, cli):
    stats = json.loads(
        cli("stats", folder("s.jsonl", calls("a 0-1000, a 1000-4000, b 5000-5500")), "--format", "json").stdout
    )
    assert stats["summary"]["between_steps_ms"] == 4500
    assert [(row["total_ms"], row["p50_ms"], round(row["share"], 3)) for row in stats["states"]] == [
        (4000, 2000, 0.444),
        (500, 500, 0.056),
    ]


def test_stdin_and_rules_from_pyproject(folder, cli):
    folder("pyproject.toml", '[tool.tracekit]\nrules = "agent-loop"')
    assert cli("lint", "-", stdin='["Idle", "Reasoning", "Completion"]').exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["t.jsonl"], "pass --rules FILE"),
        (["t.jsonl", "-r", "laon"], "bundled `loan`"),
        (["t.jsnl", "-r", "loan"], "did you mean t.jsonl?"),
        (["t.jsonl", "-r", "loan", "--level", "tool"], "did you mean `tools`?"),
    ],
)
def test_exit_2_names_the_fix(folder, cli, arguments, says):
    folder("t.jsonl", events("a"))
    done = cli("lint", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert says in done.stderr


@pytest.mark.parametrize("command", ["lint", "stats", "show"])
def test_escape_codes_in_a_trace_are_shown_and_not_obeyed(project, folder, cli, command):
    done = cli(command, folder("e.jsonl", [*events("a"), {"run_id": "r", "state": "\x1b[2Jx\ny", "ts": EPOCH + 1}]))
    assert "\x1b" not in done.output
    assert r"\x1b[2Jx\ny" in done.stdout


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_unless_no_color(project, no_color, coloured):
    ours, theirs = os.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([sys.executable, "-m", "tracekit", "lint", "t.jsonl"], stdout=theirs, env=environment)
    assert (b"\x1b[" in os.read(ours, 1000)) == coloured


@pytest.mark.parametrize("words", [["--help"], ["show", "-h"]])
def test_help_does_not_import_polars(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tracekit", *words], capture_output=True, text=True
    )
    assert "Example" in done.stdout
    assert "polars" not in done.stderr


def test_the_api_asserts_with_the_words_of_lint():
    tracekit.load(events("a b c"), ABC).assert_valid()
    with pytest.raises(AssertionError, match="Illegal move: a -> c"):
        tracekit.load(events("a c"), ABC).assert_valid()
    with pytest.raises(tracekit.TracekitError, match="no rules"):
        tracekit.load(events("a c")).assert_valid()
