import json

import pytest

from tests.support.cases import PUBLIC, SAMPLES, events, needs_public


@pytest.mark.parametrize(("traces", "code"), [("recommended", 1), ("loan", 0), ("nowhere", 2)])
def test_it_exits_as_lint_does(cli, traces, code):
    assert cli("scan", SAMPLES / traces).exit_code == code
    assert cli("lint", SAMPLES / traces, "--rules", "recommended").exit_code == code


def test_it_says_when_no_check_could_run_and_keeps_the_flags_for_the_next_command(cli, folder):
    folder("tracekit.yaml", "not: [valid")
    done = cli("scan", folder("my t.jsonl", events("a b")), "--rename", "a=x")
    assert "none could run" in done.stdout
    assert done.stdout.endswith("tracekit learn 'my t.jsonl' --rename a=x -o tracekit.yaml\n")


def test_an_unreadable_record_is_no_pass(cli, folder):
    done = cli("scan", folder("t.jsonl", '{"state": "a"}\n{"state": oops}\n{"state": "b"}\n'))
    assert done.exit_code == 1
    assert "error[unreadable-record]" in done.stdout


def test_lint_with_no_rules_points_to_it(cli, folder):
    done = cli("lint", folder("t.jsonl", events("a")))
    assert done.exit_code == 2
    assert "tracekit scan" in done.stderr
    assert "tracekit learn" in done.stderr


@needs_public
def test_a_benchmark_fits_on_one_screen(cli):
    traces = PUBLIC / "tau-runs/airline/gpt-4o.json.gz"
    text = cli("scan", traces).stdout
    assert "84 passed (42.0%), 116 failed" in text
    assert "association, not cause" in text
    assert len(text.splitlines()) <= 40
    assert json.loads(cli("scan", traces, "--format", "json").stdout)["errors"][0]["count"] == 24
