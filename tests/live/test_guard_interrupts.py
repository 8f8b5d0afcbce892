"""A guarded step that LangGraph interrupts is one step, wait included."""

from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import tracekit
from tests.support.cases import found
from tracekit import Guard, Refused

RULES = {
    "transitions": {"draft": ["ask"], "ask": ["pay"]},
    "states": {
        "draft": {"followed_by": "pay"},
        "ask": {"max_retries": 0, "max_visits": 1, "once_per": "args.state.order", "on_error": "draft"},
    },
}
THREAD = {"configurable": {"thread_id": "1"}}
ORDER = {"state": {"order": 7}}


class State(TypedDict):
    order: int


def graph_of(guard, saver):
    graph = StateGraph(State).add_edge(START, "draft")
    bodies = {"draft": lambda state: state, "ask": lambda state: interrupt("Pay?"), "pay": lambda state: state}
    graph.add_sequence([(name, guard.tool(name)(body)) for name, body in bodies.items()])
    return graph.compile(checkpointer=saver)


def linted():
    runs = tracekit.load("r.jsonl", RULES)
    return list(runs.steps["status"]), found(runs)


@pytest.fixture
def paused(folder):
    guard = Guard(RULES, run="r", record="r.jsonl")
    guard.move("draft")
    with pytest.raises(GraphInterrupt), guard.step("ask", ORDER):
        raise GraphInterrupt
    return guard


@pytest.mark.parametrize("restarts", [False, True])
def test_a_node_goes_on_after_an_interrupt(restarts, folder):
    guard, saver = Guard(RULES, run="r", record="r.jsonl"), InMemorySaver()
    graph_of(guard, saver).invoke({"order": 7}, THREAD)
    assert linted() == (["ok", "interrupted"], [])
    if restarts:
        guard = Guard.resume(RULES, "r.jsonl", run="r")
    assert (guard.allowed(), guard.allowed_tools(["ask", "pay"]), guard.unsettled) == (["ask"], ["ask"], [])
    graph_of(guard, saver).invoke(Command(resume={"order": 7}), THREAD)
    assert (guard.finish(), linted()) == ([], (["ok"] * 3, []))


def test_a_paused_run_owes_nothing(paused):
    assert (paused.finish(), linted()) == ([], (["ok", "interrupted"], []))


@pytest.mark.parametrize(("name", "args"), [("pay", ORDER), ("ask", {"state": {"order": 8}})])
def test_only_the_same_call_goes_on(paused, name, args):
    with pytest.raises(Refused), paused.step(name, args):
        pytest.fail("the body ran")


def test_a_crash_after_going_on_is_no_pause(paused):
    paused.step("ask", ORDER).__enter__()
    assert linted()[0] == ["ok", "error"]
    assert Guard.resume(RULES, "r.jsonl", run="r").unsettled == ["ask"]


def test_a_pause_that_will_not_go_on_is_settled(paused):
    paused.settle("ask", succeeded=False)
    assert paused.allowed() == Guard.resume(RULES, "r.jsonl", run="r").allowed() == ["draft"]
