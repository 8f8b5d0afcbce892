"""Mastra's workflows. Its agents, tools and models follow the GenAI conventions.

A step's retries happen inside its one span and leave no mark on it, so they cannot be counted.
"""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Role

_TYPE = "mastra.span.type"
_STEP = "mastra.workflow_step."
_STATUSES = (_STEP + "status", "mastra.workflow_run.status")
_ID = At(SPAN_NAME, pattern=r"^workflow[_ ]step:? '?(.+?)'?$")
# What `.map()` puts between two steps.
_MAPPING = At(SPAN_NAME, pattern=r"^workflow[_ ]step:? '?(mapping_)(?:.+_\d+|[0-9a-f-]{36})'?$")

MASTRA = Dialect(
    "Mastra",
    roles=[
        Role("node", {_TYPE: "workflow_step", _MAPPING: False}, [_STEP + "step_id", _ID]),
        Role("workflow", {_TYPE: "workflow_run"}),
    ],
    failed=[{key: "failed"} for key in _STATUSES],
    interrupted=[{key: ("suspended", "paused")} for key in _STATUSES],
    call_id=[At("mastra.metadata.runId", beside=key) for key in _STATUSES],
    args=[_STEP + "input"],
    result=[_STEP + "output"],
    bags=["mastra.metadata."],
)
