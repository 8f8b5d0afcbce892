"""Temporal, DBOS, MCP and Foreman. Each recording shows what the script beside it did."""

import base64
import json

import pytest

import tracekit
from tests.support.cases import PUBLIC, RECORDINGS, found, load, needs_public, spans, trail

RETRIED = "reserve charge! charge! charge ship"
FAILED = "reserve charge! charge! charge!"


def marked(runs):
    return " ".join(state + "!" * (status == "error") for state, status in runs.steps.select("state", "status").rows())


def outcomes(runs):
    return runs.runs["outcome"].to_list()


def recorded(pattern, rules=None):
    return tracekit.load(sorted(RECORDINGS.glob(pattern)), rules)


@pytest.mark.parametrize(
    ("files", "steps", "outcome"),
    [
        ("temporal/retried.history.json", RETRIED, "succeeded"),
        ("temporal/retried.spans.jsonl", RETRIED, "succeeded"),
        ("temporal/failed.history.json", FAILED, "failed"),
        ("temporal/failed.spans.jsonl", FAILED, "failed"),
        ("dbos/retried.jsonl", RETRIED, "succeeded"),
        ("dbos/failed.jsonl", FAILED, "failed"),
        ("dbos/recovered.jsonl", "reserve charge ship", "succeeded"),
        ("dbos/*[hr]ed.jsonl", "reserve charge! charge ship", "succeeded"),
        ("mcp/wrapped.*.jsonl", "reserve charge! charge ship", "succeeded"),
        ("mcp/bare.*.jsonl", "reserve charge! charge ship", "succeeded"),
        ("mcp/bare.client.jsonl", "reserve charge! charge ship", "succeeded"),
        ("mcp/bare.server.jsonl", "reserve charge! charge ship", "succeeded"),
    ],
)
def test_a_recording_shows_what_its_script_did(files, steps, outcome):
    runs = recorded(files)
    assert (marked(runs), outcomes(runs)) == (steps, [outcome])


@pytest.mark.parametrize("files", ["temporal/retried.history.json", "temporal/retried.spans.jsonl", "dbos/retried.*"])
@pytest.mark.parametrize(("most", "findings"), [(2, []), (1, ["retry-limit charge"])])
def test_retries_are_counted(files, most, findings):
    rules = {"transitions": {"reserve": ["charge"], "charge": ["ship"]}, "states": {"charge": {"max_retries": most}}}
    assert found(recorded(files, rules)) == findings


def history(*events):
    started = ("workflowExecutionStarted", {"workflowType": {"name": "w"}})
    return {
        "events": [
            {"eventId": number, "eventTime": f"2027-01-01T00:00:{number:02}Z", kind + "EventAttributes": details}
            for number, (kind, details) in enumerate([started, *events, ("workflowExecutionCompleted", {})], 1)
        ]
    }


def scheduled(name, task):
    return "activityTaskScheduled", {"activityType": {"name": name}, "workflowTaskCompletedEventId": task}


def ran(event, attempt=1):
    pointer = {"scheduledEventId": event}
    return ("activityTaskStarted", {**pointer, "attempt": attempt}), ("activityTaskCompleted", pointer)


def test_a_retry_does_not_cut_the_branch_beside_it():
    record = history(scheduled("a", 1), *ran(2), scheduled("b", 2), scheduled("c", 2), *ran(6), *ran(5, attempt=3))
    runs = load([record], {"a": ["b", "c"]})
    assert (sorted(marked(runs).split()), found(runs)) == (["a", "b", "b!", "b!", "c"], [])


@pytest.mark.parametrize(("attempt", "steps"), [(10**30, 10_001), (-4, 1), ("many", 1), ("NaN", 1), (None, 1)])
def test_an_absurd_counter_is_bounded(attempt, steps):
    assert len(load([history(scheduled("a", 1), *ran(2, attempt))]).steps) == steps


def test_local_activities_and_child_workflows_are_steps():
    data = {"payloads": [{"data": base64.b64encode(b'{"activity_type": "a", "attempt": 2}').decode()}]}
    record = history(
        ("markerRecorded", {"markerName": "core_local_activity", "details": {"data": data}}),
        ("startChildWorkflowExecutionInitiated", {"workflowType": {"name": "b"}}),
        ("childWorkflowExecutionTimedOut", {"initiatedEventId": 3}),
    )
    assert marked(load([record])) == "a! a b!"


def test_a_broken_event_is_a_finding_and_the_rest_is_read():
    runs = load([history(scheduled("a", 1), *ran(2), ("activityTaskScheduled", []))], {"a": []})
    assert (trail(runs), len(found(runs))) == ("a", 1)


def test_a_workflow_id_that_is_used_again_after_its_end_is_another_run():
    run = "span w {0}0-{0}9 operationType=workflow operationUUID=x\n"
    run += "  span a {0}1-{0}5 operationType=step operationUUID=x\n"
    runs = load(spans(run.format(1) + run.format(2)))
    assert (trail(runs), len(outcomes(runs))) == ("a a", 2)


@pytest.mark.parametrize(
    ("verdict", "ending", "steps", "outcome"),
    [
        ("completed", "FACTORY_FINISHED", "coding! coding verifier", "succeeded"),
        ("failed", "FACTORY_FAILED", "coding! coding verifier!", "failed"),
        ("completed", "FACTORY_ESCALATED", "coding! coding verifier", "paused"),
    ],
)
def test_foreman_s_workers_are_steps(verdict, ending, steps, outcome):
    coding, verifier = {"worker_type": "coding"}, {"worker_type": "verifier"}
    log = [
        ("FACTORY_STARTED", {}),
        ("WORKER_STARTED", coding),
        ("WORKER_OUTPUT", {}),
        ("WORKER_STOPPED", {**coding, "status": "stopped"}),
        ("FOREMAN_INTERVENED", {"action": "RETRY_WORKER"}),
        ("WORKER_STARTED", coding),
        ("WORKER_COMPLETED", {**coding, "status": "completed"}),
        ("VERIFICATION_STARTED", verifier),
        ("VERIFICATION_COMPLETED", {**verifier, "status": verdict}),
        (ending, {}),
    ]
    runs = load(
        {"event_id": n, "run_id": "r", "timestamp": f"2027-01-01T00:00:{n:02}Z", "event_type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(log)
    )
    assert (marked(runs), outcomes(runs)) == (steps, [outcome])


@needs_public
@pytest.mark.parametrize("path", sorted(PUBLIC.glob("temporal/*.json")), ids=lambda path: path.name)
def test_public_histories_agree_with_their_independent_counts(path):
    counts = json.loads((PUBLIC / "expected.json").read_text())
    expected = counts.get("files", counts)[f"temporal/{path.name}"]
    attempts = zip(expected["activities"], expected["activity_started_attempts"], strict=True)
    runs = tracekit.load(path)
    steps = [name for name, number in attempts for _ in range(number)] or [expected["workflow"]]
    assert (runs.steps["state"].to_list(), len(outcomes(runs))) == (steps, expected["runs"])
    assert (outcomes(runs) == ["succeeded"]) == expected["last_event"].lower().endswith("completed")
