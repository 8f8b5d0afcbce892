"""Workflow engines, whose activities and steps are nodes."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Journal, Like, Marks, Role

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


_EVENT = "restate.invocation.lifecycle."
_INVOCATION = "restate.invocation.id"
_TYPE = "restate.journal.command.type"
_BEGINS: Marks = {SPAN_NAME: _EVENT + "new_command", _TYPE: "Command/Run"}

# From 1.7: a span for each attempt at an invocation, whose events tell of its `ctx.run` steps.
RESTATE = Dialect(
    "Restate",
    roles=[
        Role("node", _BEGINS, [At("restate.journal.command.name", pattern="^(.+)$"), At(_TYPE, pattern="/(.+)$")]),
        # The spans above the attempts end at once, so only this one knows the outcome.
        Role("workflow", {_INVOCATION: True, SPAN_NAME: Like("^invocation-end ")}, ["restate.invocation.target"]),
    ],
    span_events=r"restate\.invocation\.lifecycle\.(new_command|run_ended)$",
    journals=[
        Journal(
            attempt={_INVOCATION: True, SPAN_NAME: Like("^invocation-attempt ")},
            begins=_BEGINS,
            ends={SPAN_NAME: _EVENT + "run_ended"},
            position=At("restate.journal.notification.id", pattern=r"(\d+)$"),
        )
    ],
)


_WORKFLOW = "n8n.workflow.id"
_NODE = "n8n.node.name"

# A node's Retry On Fail happens inside its one span, and cannot be counted.
N8N = Dialect(
    "n8n",
    roles=[
        Role("node", {SPAN_NAME: "node.execute", _NODE: True}, [_NODE]),
        Role("workflow", {SPAN_NAME: "workflow.execute", _WORKFLOW: True}, [_WORKFLOW]),
    ],
    interrupted=[{SPAN_NAME: "workflow.execute", "n8n.execution.status": "waiting"}],
    sequential=[{SPAN_NAME: "node.execute", _NODE: True}],
    call_id=[At("n8n.execution.id", beside="n8n.execution.mode")],
    continues=["n8n.execution.retry_of"],
    bags=["n8n.node.custom.", "n8n.workflow.custom."],
)
