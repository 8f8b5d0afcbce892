"""A whole published policy on real runs: the guard finds what `lint` finds."""

import gzip
import json
from contextlib import ExitStack, suppress

import pytest

import tracekit
from tests.support.cases import PUBLIC

RUNS = PUBLIC / "tau-runs" / "retail"
COLUMNS = ("step", "check", "rule_name", "message")


class ToolError(Exception):
    pass


def play(guard, messages):
    """The calls of one reply all begin before any of them ends."""
    steps = []
    for message in messages:
        if message["role"] == "tool":
            step, stack = steps.pop(0)
            with suppress(ToolError), stack:
                step.result = message["content"]
                if message.get("error") or str(step.result).startswith("Error"):
                    raise ToolError
            continue
        guard.message(message["role"], message.get("content"))
        for call in message.get("tool_calls") or ():
            call, stack = call.get("function", call), ExitStack()
            steps.append((stack.enter_context(guard.step(call["name"], call["arguments"])), stack))
    return guard.finish()


@pytest.mark.skipif(not RUNS.exists(), reason="there is no copy of the tau-bench runs")
def test_the_guard_and_its_record_give_the_findings_of_lint(tmp_path):
    rules, record, live = tracekit.Rules.load("tau-retail"), tmp_path / "record.jsonl", []
    for path in sorted(RUNS.glob("*.json.gz")):
        whole = json.loads(gzip.decompress(path.read_bytes()))
        for run in whole["simulations"] if isinstance(whole, dict) else whole:
            name = f"{path}#task{run['task_id']}-trial{run['trial']}"
            found = play(
                tracekit.Guard(rules, run=name, record=record, enforce=False), run.get("traj") or run["messages"]
            )
            live += [(name, *(getattr(each, column) for column in COLUMNS)) for each in found]
    assert len(live) > 600
    for source in (RUNS, record):
        assert sorted(tracekit.load(source, rules).findings.select("run", *COLUMNS).rows()) == sorted(live)
