"""The OpenInference conventions."""

from tracekit.steps.dialects.dialect import CUT_SHORT, At, Dialect, Role

KIND = "openinference.span.kind"
_CALL = "llm.output_messages.0.message.tool_calls.{}.tool_call.{}"

OPENINFERENCE = Dialect(
    "OpenInference",
    roles=[
        Role("tool", {KIND: "TOOL"}, ["tool.name"]),
        # One instrumentor calls anything an agent that has the word in its name.
        Role("tool", {KIND: "AGENT", "tool.name": True}, ["tool.name"]),
        Role("model", {KIND: "LLM"}),
        Role("agent", {KIND: "AGENT"}, ["agent.name", "graph.node.name", "graph.node.id"]),
        Role("node", {"graph.node.id": True}, ["graph.node.name", "graph.node.id"]),
    ],
    # A tool that returns gets the status OK.
    failed_tool=[{KIND: True, "exception.type": True, "otel.status_code": False, "output.value": False}],
    also_node=[At("graph.node.name", beside="graph.node.id"), "graph.node.id"],
    response_id=[At("output.value", pattern=r'^\{\s*"id": ?"([^"]+)"', beside="llm.model_name")],
    call_id=["tool.id", "tool_call.id"],
    conversation=["session.id"],
    actor=["agent.name"],
    args=["input.value"],
    redacted=["__REDACTED__"],
    result=["output.value"],
    bags=["metadata"],
    model=["llm.model_name", "embedding.model_name"],
    last_message=[At("input.value", path=path) for path in ("$.messages[0][-1].kwargs", "$.messages[-1]")],
    inputs=["llm.input_messages.*", "input.value"],
    outputs=["llm.output_messages.*", "output.value"],
    asked=[_CALL.format(0, "function.name")],
    requests=[(_CALL.format(nth, "id"), _CALL.format(nth, "function.arguments")) for nth in range(8)],
    offered=["llm.tools.*"],
    out_of_tokens=[{"llm.finish_reason": CUT_SHORT}],
    final=[{"llm.finish_reason": ("stop", "end_turn")}],
    usage={
        "input_tokens": ["llm.token_count.prompt"],
        "output_tokens": ["llm.token_count.completion"],
        "tokens": ["llm.token_count.total"],
        "cache_read_tokens": ["llm.token_count.prompt_details.cache_read"],
        "cache_write_tokens": ["llm.token_count.prompt_details.cache_write"],
        "reasoning_tokens": ["llm.token_count.completion_details.reasoning"],
        "cost": ["llm.cost.total"],
        "input_cost": ["llm.cost.prompt"],
        "output_cost": ["llm.cost.completion"],
    },
)
