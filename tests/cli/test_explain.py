import pytest

from tracekit.checks.manual import pages
from tracekit.checks.registry import CHECKS


def test_every_check_has_a_whole_page():
    assert tuple(pages()) == (*CHECKS, "max-rate", "min-coverage", "min-runs", "unused-rule", "unknown-path")
    assert [page.name for page in pages().values() if not (page.meaning and page.paragraphs and page.example)] == []


def test_explain_lists_prints_and_suggests(cli):
    assert all(name in cli("explain").stdout for name in pages())
    assert "Example:\n    transitions:" in cli("explain", "bypass").stdout
    wrong = cli("explain", "deadend")
    assert wrong.exit_code == 2
    assert "did you mean `dead-end`?" in wrong.stderr


@pytest.mark.parametrize("name", ["unreachable-state", "dead-end", "unbounded-loop", "bypass"])
def test_an_example_of_unsound_rules_has_that_fault(cli, folder, name):
    assert f"[{name}]" in cli("check", folder("rules.yaml", pages()[name].example)).stdout
