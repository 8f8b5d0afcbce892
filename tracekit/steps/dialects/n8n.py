"""n8n's own spans. A node's Retry On Fail happens inside its one span, and cannot be counted."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Role

_WORKFLOW = "n8n.workflow.id"
_NODE = "n8n.node.name"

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
