"""The habits of agent frameworks, on top of the conventions that they use."""

from tracekit.steps.dialects.dialect import CUT_SHORT, SPAN_NAME, At, Dialect, Like, Marks, Role, Source, raised
from tracekit.steps.dialects.openinference import KIND
from tracekit.steps.dialects.openllmetry import PROPERTIES
from tracekit.steps.dialects.platforms import (
    LANGFUSE_METADATA,
    LANGFUSE_OUTPUT,
    LANGSMITH_KIND,
    LANGSMITH_METADATA,
    MLFLOW_OUTPUTS,
)


def _metadata(key: str) -> list[Source]:
    """LangChain's run metadata, as each instrumentor passes it on."""
    whole = [At(bag, path=f"$.{key}") for bag in ("metadata", LANGFUSE_METADATA)]
    return [*whole, *(prefix + key for prefix in (PROPERTIES, LANGSMITH_METADATA, LANGFUSE_METADATA + "."))]


def _tool_message(key: str) -> list[At]:
    """A field of the message that a tool returned, as the tracing platforms keep it."""
    is_message = r'(?s)^\{("output": ?\{)?"content":.*"type": ?"tool".*"tool_call_id":'
    return [
        At(MLFLOW_OUTPUTS, path=key, having=is_message),
        At("gen_ai.tool.call.result", path=key, beside="tool_call_id", having=is_message),
        At("gen_ai.completion", path=f"output.{key}", beside=LANGSMITH_KIND, having=is_message),
        At(LANGFUSE_OUTPUT, path=key, having=is_message),
    ]


def _returned(key: str) -> At:
    """A field of the message that a tool returned, as Langfuse keeps it."""
    return At("output.value", path=f"$.{key}", beside="langfuse.observation.type")


# What the ready-made agents answer in place of raising an error.
_OUT_OF_STEPS = Like(r'^(\{"output": ?")?Agent stopped due to (iteration limit|max iterations)')
_OUTPUTS = ("output.value", "gen_ai.completion", MLFLOW_OUTPUTS, LANGFUSE_OUTPUT)
_STOPPED: list[Marks] = [{key: _OUT_OF_STEPS} for key in _OUTPUTS]
_ERROR_MESSAGES: list[Marks] = [{status: "error"} for status in _tool_message("status")]

LANGCHAIN = Dialect(
    "LangGraph",
    # Older Langfuse handlers record a tool as a plain span.
    roles=[Role("tool", {_returned("type"): "tool", _returned("tool_call_id"): True}, [_returned("name")])],
    # Koog marks its nodes as LangGraph does, and ends at `__finish__`.
    plumbing=["__start__", "__end__", "__finish__"],
    stock_nodes=r"^(model|agent|tools|generate_structured_response|(pre|post)_model_hook|.+\.(before|after)_(model|agent))$",
    # A tool that handles its own error says so only in the message that it returns.
    failed=[
        {At("output.value", path="$.data.status", beside="tool.name"): "error"},
        {At("gen_ai.tool.call.result", path="$.output.kwargs.status", beside="traceloop.span.kind"): "error"},
        {_returned("type"): "tool", _returned("status"): "error"},
        *_ERROR_MESSAGES,
    ],
    interrupted=raised("GraphInterrupt", "NodeInterrupt"),
    not_failed=raised("ParentCommand"),
    gave_up=[*raised("GraphRecursionError"), *_STOPPED],
    node=_metadata("langgraph_node"),
    visit=_metadata("langgraph_checkpoint_ns"),
    round=_metadata("langgraph_step"),
    call_id=[
        *_metadata("lc_tool_call_id"),
        At("output.value", path="$.data.tool_call_id", beside="tool.name"),
        "tool_call_id",
    ],
    conversation=_metadata("thread_id"),
    actor=_metadata("lc_agent_name"),
    result=[At("output.value", path="data.content", beside="tool.name"), *_tool_message("content")],
    model=[PROPERTIES + "ls_model_name"],
)

OPENAI_AGENTS = Dialect(
    "OpenAI Agents SDK",
    roles=[
        Role("handoff", {KIND: "TOOL", "tool.name": False, SPAN_NAME: Like("^handoff( to |$)")}),
        Role("workflow", {KIND: "AGENT", "agent.name": False, "graph.node.id": False, SPAN_NAME: "Agent workflow"}),
        Role(
            "workflow",
            {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": False, SPAN_NAME: "Agent workflow"},
        ),
    ],
    gave_up=[*raised("MaxTurnsExceeded"), {"otel.status_description": Like("^Max turns .*exceeded")}],
)

SMOLAGENTS = Dialect(
    "smolagents",
    roles=[Role("agent", {"smolagents.max_steps": True}, [At(SPAN_NAME, pattern=r"^(.+)\.run$")])],
    plumbing=["final_answer"],
    gave_up=raised("AgentMaxStepsError"),
    answers_at_limit=[{"smolagents.max_steps": True}],
    args=[At("input.value", path="kwargs", beside="tool.name")],
)

ADK = Dialect(
    "Google ADK",
    roles=[Role("agent", {SPAN_NAME: Like(r"^agent_run \[")}, [At(SPAN_NAME, pattern=r"\[(.+)\]")])],
    plumbing=["(merged tools)", "(merged)", "set_model_response"],
    handoffs=["transfer_to_agent"],
    gave_up=raised("LlmCallsLimitExceededError"),
    conversation=["gcp.vertex.agent.session_id"],
    args=["gcp.vertex.agent.tool_call_args"],
    result=["gcp.vertex.agent.tool_response"],
    inputs=["gcp.vertex.agent.llm_request"],
    outputs=["gcp.vertex.agent.llm_response"],
    around_model=[{SPAN_NAME: "call_llm"}],
)

PYDANTIC_AI = Dialect(
    "Pydantic AI",
    roles=[Role("agent", {SPAN_NAME: "agent run", "agent_name": True}, ["agent_name"])],
    plumbing=["final_result", "final_output"],
    interrupted=[
        *raised("ApprovalRequired", "CallDeferred"),
        {"pydantic_ai.tool.deferral.name": Like(r"\b(ApprovalRequired|CallDeferred)$")},
    ],
    gave_up=raised("UsageLimitExceeded"),
    out_of_tokens=[{key: Like("tokens_limit of")} for key in ("exception.message", "otel.status_description")],
    args=["tool_arguments"],
    result=["tool_response"],
    usage={"cost": ["operation.cost"]},
)

CREWAI = Dialect(
    "CrewAI",
    roles=[
        Role("node", {"flow.node.name": True}, ["flow.node.name"]),
        # The names of these spans hold a random id.
        *(
            Role(
                "workflow",
                {key: True, SPAN_NAME: Like(r"\.a?kickoff")},
                [At(SPAN_NAME, pattern=r"^(.+?)(?:_[0-9a-f-]{36})?\.")],
            )
            for key in ("flow_id", "crew_id")
        ),
    ],
    interrupted=raised("HumanFeedbackPending"),
)

# Each message of a team starts a trace, with a link to the trace that sent it.
AUTOGEN = Dialect("AutoGen", follows_link=[At(SPAN_NAME, pattern="^(autogen) ", beside="messaging.destination")])

_BEEAI_TOOL = At(SPAN_NAME, pattern=r"^tool\.(?:.+\.)?([^.]+)\.(?:start|success|error)(?:-\d+)?$")

# Each event of a call is a span, and so is each update of the agent's state, which names the call.
BEEAI = Dialect(
    "BeeAI",
    roles=[
        Role("tool", {KIND: "TOOL", _BEEAI_TOOL: True}, [_BEEAI_TOOL]),
        Role(None, {KIND: "TOOL", SPAN_NAME: Like(r"^tool\..+\.(finish|retry)(-\d+)?$")}),
    ],
    later_part=[
        {KIND: "TOOL", SPAN_NAME: Like(r"^tool\..+\.(success|error)(-\d+)?$")},
        {KIND: "AGENT", "tool.name": True, SPAN_NAME: Like(r"^agent\.\w+\.(partial_)?[uU]pdate(-\d+)?$")},
    ],
    failed=[{KIND: "TOOL", SPAN_NAME: Like(r"^tool\..+\.error(-\d+)?$")}],
)


_OPERATION = "ai.operationId"
_METADATA = "ai.telemetry.metadata."

VERCEL = Dialect(
    "Vercel AI SDK",
    roles=[
        Role("tool", {"ai.toolCall.name": True}, ["ai.toolCall.name"]),
        Role("model", {_OPERATION: Like(r"\.do(Generate|Stream)$")}),
        Role("agent", {_OPERATION: Like(r"^ai\.(generate|stream)(Text|Object)$")}, ["ai.telemetry.functionId"]),
    ],
    call_id=["ai.toolCall.id"],
    conversation=[_METADATA + key for key in ("sessionId", "session_id", "conversationId", "threadId")],
    args=["ai.toolCall.args", "ai.toolCall.input"],
    result=["ai.toolCall.result", "ai.toolCall.output"],
    bags=[_METADATA],
    model=["ai.response.model", "ai.model.id"],
    last_message=[At("ai.prompt.messages", path="$[-1]")],
    inputs=["ai.prompt.messages"],
    outputs=["ai.response.toolCalls"],
    output_text=["ai.response.text", "ai.response.object"],
    asked=[At("ai.response.toolCalls", path="$[0].toolName")],
    usage={
        "input_tokens": ["ai.usage.inputTokens", "ai.usage.promptTokens", At("ai.usage.tokens", beside="ai.model.id")],
        "output_tokens": ["ai.usage.outputTokens", "ai.usage.completionTokens"],
        "tokens": ["ai.usage.totalTokens", "ai.usage.tokens"],
        "reasoning_tokens": ["ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"],
        "cache_read_tokens": ["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
        "cache_write_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
    },
    offered=["ai.prompt.tools"],
    out_of_tokens=[{"ai.response.finishReason": CUT_SHORT}],
)
