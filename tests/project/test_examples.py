"""The programs in examples/, with their scripted models."""

import runpy

import pytest

import tracekit
from tests.support.cases import ROOT


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_lint_finds_the_runs_that_skip_and_the_guard_leaves_none(folder):
    loop = run("plain_loop")
    before, after = (tracekit.load(f"build/loan/{name}.jsonl", "loan") for name in ("unguarded", "guarded"))
    assert len(set(loop["SKIPPING"])) == 40
    assert sorted(before.findings["run"]) == sorted(loop["SKIPPING"])
    assert after.findings.is_empty()
    handed_over = [*loop["STEPS"][:2], "human_review"]
    expected = {name: handed_over if name in loop["NO_PAYSLIP"] else loop["STEPS"] for name in loop["RUNS"]}
    assert dict(after.steps.sort("step").group_by("run").agg("state").rows()) == expected


@pytest.mark.parametrize(
    ("name", "refusals", "offered"),
    [
        ("langgraph_agent", ["Illegal start", "Condition not met"], ["find_order", "find_order", "refund", "refund"]),
        ("pydantic_ai_agent", ["Condition not met"], ["find_order", "refund", "refund"]),
    ],
)
def test_a_frameworks_model_is_offered_what_is_allowed_and_reads_refusals(name, refusals, offered, capsys):
    assert run(name)["guard"].findings == []
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    read = [text for label, text in lines if label == "read:"]
    assert [text for label, text in lines if label == "offered:"] == [*(str([each]) for each in offered), "[]"]
    assert [text.split(". ")[1].partition(":")[0] for text in read if text.startswith("Refused")] == refusals
    assert [text for text in read if text.startswith("Refunded")] == ["Refunded 40 for order 7."]
