"""Recordings of one loan agent on several stacks. In `retry`, the first call of `pull_credit` fails."""

import gzip
import json

import pytest

import tracekit
from tests.support.cases import RECORDINGS, found
from tracekit.api.rules import machines_of
from tracekit.execute.decode import projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.execute.pipeline import check
from tracekit.read.inputs import Inputs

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


def test_a_role_that_its_input_marks_is_found_when_spans_are_read_one_by_one(tmp_path):
    name = "llamaindex/retry.workflow.openinference.otlp"
    requests = gzip.decompress((RECORDINGS / f"{name}.jsonl.gz").read_bytes()).splitlines()
    (tmp_path / "indented.json").write_text(json.dumps(list(map(json.loads, requests)), indent=1))
    rules = {"states": {"issue_decision": {"requires": "pull_credit"}}, "trace": {"level": "nodes"}}
    inputs, machines = Inputs.of(tmp_path), machines_of(rules, {})
    assert "input.value" not in projection_for(machines, OutputNeeds()).keys_of_span("pull_credit")
    steps = check(inputs, machines, OutputNeeds()).main.steps.collect()
    assert steps["state"].to_list() == RETRIED.replace("!", "").split()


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
