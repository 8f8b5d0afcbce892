"""The OpenTelemetry GenAI conventions, in their present and earlier spellings."""

from tracekit.steps.dialects.dialect import CUT_SHORT, SPAN_NAME, At, Dialect, Like, Marks, Role, Source, raised

_OPERATION = "gen_ai.operation.name"
_SUBJECT = At(SPAN_NAME, pattern=r"^(?:execute_tool|invoke_agent|invoke_workflow|running tool:?) +(.+)$")
_TOOL: list[Source] = ["gen_ai.tool.name", _SUBJECT]
_AGENT: list[Source] = ["gen_ai.agent.name", _SUBJECT]
_HANDLED: list[Source] = ["exception.escaped", "otel.status_code", "gen_ai.tool.call.result", "output.value"]

GENAI = Dialect(
    "OpenTelemetry GenAI",
    roles=[
        Role("tool", {_OPERATION: "execute_tool"}, _TOOL),
        Role("model", {_OPERATION: ("chat", "text_completion", "generate_content", "call_llm")}),
        Role("agent", {_OPERATION: "invoke_agent"}, _AGENT),
        Role("handoff", {_OPERATION: ("agent_handoff", "handoff")}),
        Role("workflow", {_OPERATION: ("invoke_workflow", "invoke_runner")}),
        # Emitters that are older than the operation attribute.
        Role("tool", {_OPERATION: False, "gen_ai.tool.name": True}, _TOOL),
        Role("tool", {_OPERATION: False, SPAN_NAME: Like("^execute_tool ")}, _TOOL),
        Role("agent", {_OPERATION: False, SPAN_NAME: Like("^invoke_agent ")}, _AGENT),
        Role(
            "model",
            {
                _OPERATION: False,
                "gen_ai.request.model": Like("."),
                SPAN_NAME: Like("(?i)chat|llm|completion|generat[ei][^T]"),
            },
        ),
    ],
    encoded=[("gen_ai.tool.call.result", {})],
    error_message=["exception.message", "otel.status_description", "error.message", "exception.type", "error.type"],
    failed=[{"error.type": Like(".")}, {"exception.escaped": Like("(?i)^true$")}],
    # Nothing says that the tool handled its exception.
    failed_tool=[{"exception.type": True, **dict.fromkeys(_HANDLED, False)}],
    # Python raises this in a stream whose reader has stopped reading.
    not_failed=raised("GeneratorExit"),
    response_id=["gen_ai.response.id"],
    call_id=["gen_ai.tool.call.id"],
    conversation=["gen_ai.conversation.id", "session.id"],
    actor=["gen_ai.agent.name"],
    args=["gen_ai.tool.call.arguments", "gen_ai.tool.args"],
    result=["gen_ai.tool.call.result", At("gen_ai.output", beside="gen_ai.tool.name")],
    model=[At("gen_ai.response.model", pattern="^(.+)$"), "gen_ai.request.model"],
    last_message=[At("gen_ai.input.messages", path="$[-1]")],
    instructions=["gen_ai.system_instructions"],
    inputs=["gen_ai.input.messages", "gen_ai.prompt.*", "gen_ai.prompt"],
    outputs=["gen_ai.output.messages", "gen_ai.completion.*", "gen_ai.completion"],
    message_events=[
        *((f"gen_ai.{role}.message", role) for role in ("system", "user", "assistant", "tool")),
        ("gen_ai.choice", "output"),
        *((f"gen_ai.{name}", "") for name in ("content.prompt", "content.completion")),
        ("gen_ai.client.inference.operation.details", ""),
    ],
    asked=[At("gen_ai.output.messages", path="$[*].parts[?(@.type == 'tool_call')].name")],
    asked_unnamed=[{"gen_ai.response.finish_reasons": Like("tool.?(call|use)")}],
    offered=["gen_ai.tool.definitions"],
    out_of_tokens=[{key: CUT_SHORT} for key in ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason")],
    final=[{"gen_ai.response.finish_reasons": Like("stop|end_turn")}],
    usage={
        "input_tokens": ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
        "output_tokens": ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
        "tokens": ["gen_ai.usage.total_tokens"],
        "cache_read_tokens": ["gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"],
        "cache_write_tokens": [
            "gen_ai.usage.cache_write.input_tokens",
            "gen_ai.usage.cache_creation.input_tokens",
            "gen_ai.usage.cache_creation_input_tokens",
        ],
        "cache_write_1h_tokens": ["gen_ai.usage.cache_write.1h.input_tokens"],
        "reasoning_tokens": [
            "gen_ai.usage.reasoning.output_tokens",
            "gen_ai.usage.reasoning_tokens",
            "gen_ai.usage.details.thoughts_tokens",
        ],
        "cost": ["gen_ai.usage.cost"],
        "input_cost": ["gen_ai.usage.input_cost"],
        "output_cost": ["gen_ai.usage.output_cost"],
    },
)

# The Model Context Protocol. A call's client and server spans get one role and name, and so count once.
_MCP_TOOL = At(SPAN_NAME, pattern="tools/call (.+)$")
_MCP_CALL: Marks = {"mcp.method.name": "tools/call"}
MCP = Dialect("MCP", roles=[Role("tool", _MCP_CALL, ["gen_ai.tool.name", _MCP_TOOL])], remote=[_MCP_CALL])
