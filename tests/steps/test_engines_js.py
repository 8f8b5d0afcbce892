"""Restate, Mastra and n8n, against what the scripts beside their recordings did."""

import json

import pytest

import tracekit
from tests.support.cases import RECORDINGS, found, load, spans

N8N = RECORDINGS / "n8n"
ORDER = {"reserve": ["charge"], "charge": ["ship"]}
_MARKS = {"ok": "", "error": "!", "interrupted": "?"}


def recorded(names, rules=None):
    return tracekit.load([RECORDINGS / name for name in names.split()], rules)


def stories(runs):
    """Each run's steps, its retries and its outcome, the earliest run first."""
    steps = runs.steps.select("run", "state", "status").rows()
    return [
        (" ".join(state + _MARKS[status] for own, state, status in steps if own == run), retries, outcome)
        for run, retries, outcome in runs.runs.sort("start").select("run", "retries", "outcome").rows()
    ]


@pytest.mark.parametrize(
    ("names", "steps", "retries", "outcome"),
    [
        ("restate/retried.pb", "reserve charge! charge! charge ship", 2, "succeeded"),
        # Restate does not say whether a step ended with a value or with an error.
        ("restate/failed.pb", "reserve charge! charge", 1, "failed"),
        ("restate/handled.pb", "reserve charge release", 0, "succeeded"),
        # Neither a failure between steps nor a suspension is a step's retry.
        ("restate/between.pb", "reserve ship", 0, "succeeded"),
        # Mastra leaves no mark of the two retries here, or of the one below.
        ("mastra/retried.jsonl", "reserve charge ship", 0, "succeeded"),
        ("mastra/failed.jsonl", "reserve charge!", 0, "failed"),
        ("mastra/parallel.jsonl", "reserve charge pack ship", 0, "succeeded"),
        ("mastra/waiting.jsonl", "reserve approve?", 0, "paused"),
        ("mastra/waiting.jsonl mastra/resumed.jsonl", "reserve approve ship", 0, "succeeded"),
        ("mastra/agent.jsonl", "lookup! lookup", 1, "succeeded"),
    ],
)
def test_a_recording_shows_what_its_script_did(names, steps, retries, outcome):
    assert stories(recorded(names)) == [(steps, retries, outcome)]


def test_restate_retries_answer_to_the_rules():
    assert found(recorded("restate/retried.pb", ORDER)) == []
    limited = {"transitions": ORDER, "states": {"charge": {"max_retries": 1}}}
    assert found(recorded("restate/retried.pb", limited)) == ["retry-limit charge"]


def test_a_restate_step_lasts_until_its_end_in_a_later_attempt():
    assert recorded("restate/retried.pb").steps["duration_ms"].to_list()[3] > 150


def invocation(*attempts):
    """Attempts a second long, each as its events and `error` if it failed. A number ends the step at that position."""
    lines = [
        f"  span 'invocation-attempt A/b' {nth}000-{nth}900 restate.invocation.id=i {'error' * ('error' in each)}"
        for nth, each in enumerate(attempts, 1)
    ]
    requests = spans("\n".join(["span 'invocation-start A/b' 0-1", *lines]))
    for request, words in zip(requests[1:], attempts, strict=True):
        span = request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
        span["events"] = [
            entry(word, int(span["startTimeUnixNano"]) + nth * 10**7)
            for nth, word in enumerate(words.removesuffix("error").split(), 1)
        ]
    return requests


def entry(word, time):
    said = {"notification.id": word} if word.isdigit() else {"command.type": "Command/Run", "command.name": word}
    return {
        "name": "restate.invocation.lifecycle." + ("run_ended" if word.isdigit() else "new_command"),
        "timeUnixNano": str(time),
        "attributes": [{"key": "restate.journal." + key, "value": {"stringValue": said[key]}} for key in said],
    }


@pytest.mark.parametrize(
    ("attempts", "steps"),
    [
        (["a 1 b error", "error", "error"], "a b! b! b!"),
        (["a b 2 error", "1"], "a! b a"),
        (["a b 1 error", "2"], "a b! b"),
        (["error", "a 1"], "a"),
    ],
)
def test_a_failed_restate_attempt_counts_for_the_step_that_was_open(attempts, steps):
    assert stories(load(invocation(*attempts)))[0][0] == steps


def test_mastra_tokens_are_counted_once():
    assert recorded("mastra/agent.jsonl").runs["tokens"].to_list() == [45]


@pytest.mark.parametrize("name", ["executions.json", "spans.pb"])
def test_n8n_follows_its_own_workflow_and_a_retried_execution_continues_its_run(name):
    runs = tracekit.load(N8N / name, N8N / "workflow.json")
    assert found(runs) == []
    # Retry On Fail tried Charge once more in each of the first two executions, and left no mark.
    assert stories(runs) == [
        ("Ordered Reserve Charge! Charge Notify Ship", 1, "succeeded"),
        ("Ordered Reserve Charge Notify Ship", 0, "succeeded"),
    ]


def execution(number):
    return next(each for each in json.loads((N8N / "executions.json").read_text())["data"] if int(each["id"]) == number)


@pytest.mark.parametrize(("number", "outcome"), [(1, "failed"), (2, "succeeded"), (3, "succeeded")])
def test_one_n8n_execution_stands_alone(number, outcome):
    runs = load([execution(number)], N8N / "workflow.json")
    assert [story[2] for story in stories(runs)] == [outcome]
    assert "illegal-transition" not in runs.findings["check"]


def test_an_n8n_node_that_was_skipped_is_found():
    record = execution(3)
    del record["data"]["resultData"]["runData"]["Reserve"]
    assert found(load([record], N8N / "workflow.json")) == ["illegal-transition Ordered>Charge"]


@pytest.mark.parametrize("broken", [7, [7], [{}], [{"startTime": "soon"}], [{"startTime": 1, "data": 7}]])
def test_a_misshapen_n8n_execution_is_a_finding(broken):
    record = execution(1)
    record["data"]["resultData"]["runData"]["Reserve"] = broken
    assert any(check.startswith(("unreadable", "malformed", "bad")) for check in found(load([execution(3), record])))
