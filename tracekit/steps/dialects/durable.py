"""Engines of durable execution, whose activities and steps are nodes."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Like, Role

_SUBJECT = At(SPAN_NAME, pattern="^[A-Za-z]+:(.+)$")

# Each attempt at an activity has a span of its own.
TEMPORAL = Dialect(
    "Temporal",
    roles=[
        Role("node", {SPAN_NAME: Like("^RunActivity:")}, [_SUBJECT]),
        Role("workflow", {SPAN_NAME: Like("^(Run|Complete)Workflow:")}, [_SUBJECT]),
    ],
    # The Python SDK records a workflow's exception and leaves the status unset.
    failed=[{SPAN_NAME: Like("^CompleteWorkflow:"), "exception.type": True}],
    not_failed=[{SPAN_NAME: Like("^(Run|Complete)Workflow:"), "exception.type": Like("ContinueAsNew")}],
)

_SPELLINGS = {"operationType": "operationUUID", "dbos.operation.type": "dbos.operation.workflow_id"}
_ATTEMPT_FAILED = r"^Step attempt \d+ failed$"

DBOS = Dialect(
    "DBOS",
    roles=[
        role
        for kind, workflow in _SPELLINGS.items()
        for role in (
            Role("node", {kind: ("step", "transaction", "procedure"), workflow: True}),
            Role("workflow", {kind: "workflow", workflow: True}),
        )
    ],
    span_events=_ATTEMPT_FAILED,
    failed_attempts=[{SPAN_NAME: Like(_ATTEMPT_FAILED)}],
    retry_wait=["retryIntervalSeconds"],
    replayed_in=list(_SPELLINGS.values()),
)
