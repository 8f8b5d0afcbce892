"""OpenLLMetry, the conventions of Traceloop's SDK and instrumentors."""

from tracekit.steps.dialects.dialect import At, Dialect, Role

PROPERTIES = "traceloop.association.properties."
_KIND = "traceloop.span.kind"
_NAME = "traceloop.entity.name"
_INPUT = "traceloop.entity.input"
_OUTPUT = "traceloop.entity.output"

OPENLLMETRY = Dialect(
    "OpenLLMetry",
    roles=[
        Role("tool", {_KIND: "tool"}, ["gen_ai.tool.name", _NAME]),
        Role("model", {"llm.request.type": ("chat", "completion")}),
        Role("agent", {_KIND: "agent"}, ["gen_ai.agent.name", _NAME]),
        Role("handoff", {_KIND: "handoff"}),
        Role("node", {_KIND: "task", PROPERTIES + "langgraph_node": False}, [_NAME], stock=True),
        Role("workflow", {_KIND: "workflow", "gen_ai.operation.name": False}),
    ],
    failed=[{"gen_ai.task.status": "failure"}],
    conversation=[PROPERTIES + "thread_id", PROPERTIES + "session_id", PROPERTIES + "conversation_id"],
    args=[At(_INPUT, path="inputs"), At(_INPUT, path="kwargs"), _INPUT],
    result=[
        At(_OUTPUT, path="output.kwargs.content"),
        At(_OUTPUT, path="outputs"),
        At(_OUTPUT, path="output"),
        _OUTPUT,
    ],
    bags=[PROPERTIES],
    asked=["gen_ai.completion.0.tool_calls.0.name", "gen_ai.completion.0.function_call.name"],
    offered=["llm.request.functions.*"],
    usage={"tokens": ["llm.usage.total_tokens"], "reasoning_tokens": ["llm.usage.reasoning_tokens"]},
)
