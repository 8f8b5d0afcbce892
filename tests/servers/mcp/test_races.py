"""Eight server processes on one store."""

import json
import time

import pytest

import tracekit
from tests.servers.mcp.conftest import SCRIPTED
from tracekit.store import Store

pytestmark = pytest.mark.slow
KILLED_AFTER = [None, None, 0, 0.002, 0.01]
"""In each round, the seconds until one of the racers is killed."""


def race(racers, tool, arguments, delay):
    """Who was told that it has won, and who was killed."""
    for racer in racers.values():
        racer.send("tools/call", name=tool, arguments=arguments)
    killed = None
    if delay is not None:
        time.sleep(delay)
        racers.pop(killed := next(iter(racers))).process.kill()
    return [name for name, racer in racers.items() if not racer.answer().get("isError")], killed


def greeted(racers):
    return {name: racer.greet() for name, racer in racers.items()}


def test_exactly_one_claims_a_task(serve, cli, folder):
    options = "--rules", "task-queue", "--store", "team.db", "--actor"
    racers = greeted({name: serve(*options, name) for name in "abcdefgh"})

    def board(rules="task-queue"):
        rows = json.loads(cli("show", "team.db", "--rules", rules, "--board", "--format", "json").stdout)["board"]
        return {row["run"]: (row["state"], row["owner"]) for row in rows}

    for number, delay in enumerate(KILLED_AFTER):
        winners, killed = race(racers, "claim_task", {"task_id": f"t{number}"}, delay)
        assert [("claim_task", name) for name in winners or [killed]] == [board()[f"t{number}"]]
    assert b"".join(Store("team.db").all_lines()).count(b"state.entered") == len(KILLED_AFTER)
    assert racers["g"].call("claim_task", task_id="last") is None
    assert "Missing prerequisite" in racers["h"].call("complete_task", task_id="last")
    assert racers["g"].call("complete_task", task_id="last") is None
    assert "Done twice" in racers["h"].call("claim_task", task_id="last")
    assert board()["last"] == ("complete_task", "g")
    assert "last" not in board(folder("queue.yaml", "{extends: task-queue, final: [complete_task]}"))
    assert cli("lint", "team.db", "--rules", "task-queue").exit_code == 0


def test_exactly_one_makes_a_once_only_call(serve, folder):
    options = "--rules", folder("once.yaml", "states: {pay: {once_per: args.order}}"), "--store", "runs.db"
    racers = greeted({name: serve(*options, "--run-id", "r", "--", *SCRIPTED) for name in "abcdefgh"})
    for order, delay in enumerate(KILLED_AFTER, 1):
        winners, killed = race(racers, "pay", {"order": order}, delay)
        assert len(winners) == 1 or (killed and not winners)
        assert b"".join(Store("runs.db").all_lines()).count(b"node.started") == order
        assert tracekit.Guard("once.yaml", run="r", store="runs.db").check("pay", {"order": order})
