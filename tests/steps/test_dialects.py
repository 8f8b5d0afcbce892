"""Recordings of one loan agent on several stacks. In `retry`, the first call of `pull_credit` fails."""

import pytest

import tracekit
from tests.support.cases import RECORDINGS, found

RETRIED = "verify_identity pull_credit! pull_credit check_income run_risk_rules issue_decision"
WITH_CONTENT = [
    "mlflow/retry.otlp",
    "mlflow/retry.langchain.otlp",
    "mlflow/retry.langchain.otlp-genai",
    "langsmith/retry.otlp",
    "langsmith/retry.langchain.otlp",
    "langfuse/retry.typed.otlp",
    "llamaindex/retry.agent.openinference.otlp",
]


def recorded(name, rules=None):
    return tracekit.load(RECORDINGS / f"{name}.jsonl.gz", rules)


def marked(runs):
    return " ".join(state + "!" * (status == "error") for state, status in runs.steps.select("state", "status").rows())


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("langfuse/retry.graph.otlp", RETRIED),
        ("llamaindex/retry.workflow.native.otlp", RETRIED),
        ("llamaindex/retry.workflow.openinference.otlp", RETRIED),
        ("llamaindex/retry.agent.native.otlp", RETRIED),
        ("autogen/retry.team.otlp", RETRIED),
        ("crewai/skipped.flow.otlp", "verify_identity pull_credit run_risk_rules issue_decision"),
    ],
)
def test_the_steps_are_found_with_no_rules(name, steps):
    runs = recorded(name)
    assert (marked(runs), runs.runs["outcome"].to_list()) == (steps, ["succeeded"])


@pytest.mark.parametrize("name", WITH_CONTENT)
def test_arguments_results_messages_and_tokens_are_read(name):
    asked = "args.applicant_id == 'A-1' and user.text == 'Process loan A-1.' and seen('pull_credit ok')"
    states = {
        "issue_decision": {"when": asked},
        "check_income": {"when": "args.applicant_id == 'B-2'"},
        "pull_credit": {},
    }
    runs = recorded(name, {"states": states, "trace": {"error_when": "result == 'verify_identity ok'"}})
    assert marked(runs) == RETRIED.replace("identity", "identity!")
    assert [each.split()[-1] for each in found(runs)] == ["check_income"]
    assert runs.findings["check"].to_list() != ["not-recorded"]
    assert runs.runs["tokens"].to_list() == [2898]
