"""The SDKs of tracing platforms, which have attributes of their own."""

from tracekit.steps.dialects.dialect import At, Dialect, Like, Role

_TYPE = "mlflow.spanType"
_INPUTS, MLFLOW_OUTPUTS = "mlflow.spanInputs", "mlflow.spanOutputs"
_TOKENS, _COST = "mlflow.chat.tokenUsage", "mlflow.llm.cost"

MLFLOW = Dialect(
    "MLflow",
    roles=[
        Role("tool", {_TYPE: "TOOL"}),
        Role("model", {_TYPE: ("CHAT_MODEL", "LLM")}),
        Role("agent", {_TYPE: "AGENT"}),
        Role("workflow", {_TYPE: "WORKFLOW"}),
        Role("node", {_TYPE: "TASK"}, stock=True),
    ],
    encoded=[("", {key: Like('^"')}) for key in (_TYPE, "mlflow.traceRequestId")],
    conversation=["mlflow.trace.session"],
    args=[_INPUTS],
    result=[MLFLOW_OUTPUTS],
    model=["mlflow.llm.model"],
    inputs=[_INPUTS],
    outputs=[MLFLOW_OUTPUTS],
    asked=[At(MLFLOW_OUTPUTS, path="$.choices[0].message.tool_calls[0].function.name")],
    usage={
        "input_tokens": [At(_TOKENS, path="$.input_tokens")],
        "output_tokens": [At(_TOKENS, path="$.output_tokens")],
        "tokens": [At(_TOKENS, path="$.total_tokens")],
        "cache_read_tokens": [At(_TOKENS, path="$.cache_read_input_tokens")],
        "cache_write_tokens": [At(_TOKENS, path="$.cache_creation_input_tokens")],
        "cost": [At(_COST, path="$.total_cost")],
    },
)

LANGSMITH_KIND, LANGSMITH_METADATA = "langsmith.span.kind", "langsmith.metadata."
_COMPLETION, _USAGE = "gen_ai.completion", LANGSMITH_METADATA + "usage_metadata"

# Every run has its inputs and outputs where GenAI has a model's.
LANGSMITH = Dialect(
    "LangSmith",
    roles=[Role("tool", {LANGSMITH_KIND: "tool"}, ["gen_ai.tool.name"]), Role("model", {LANGSMITH_KIND: "llm"})],
    conversation=[LANGSMITH_METADATA + key for key in ("session_id", "conversation_id")],
    args=[At("gen_ai.prompt", beside=LANGSMITH_KIND)],
    result=[At(_COMPLETION, path="output", beside=LANGSMITH_KIND), At(_COMPLETION, beside=LANGSMITH_KIND)],
    bags=[LANGSMITH_METADATA],
    asked=[
        At(_COMPLETION, path=path, beside=LANGSMITH_KIND)
        for path in (
            "$.choices[0].message.tool_calls[0].function.name",
            "$.generations[0][0].message.kwargs.tool_calls[0].name",
        )
    ],
    usage={
        "cache_read_tokens": [At(_USAGE, path="$.input_token_details.cache_read")],
        "cache_write_tokens": [At(_USAGE, path="$.input_token_details.cache_creation")],
    },
)

_OBSERVATION = "langfuse.observation."
_INPUT, LANGFUSE_OUTPUT, LANGFUSE_METADATA = (_OBSERVATION + key for key in ("input", "output", "metadata"))
_BAGS = (LANGFUSE_METADATA + ".", "langfuse.trace.metadata.")


def _used(*keys: str) -> list[At]:
    return [At(_OBSERVATION + "usage_details", path=f"$.{key}") for key in keys]


LANGFUSE = Dialect(
    "Langfuse SDK",
    roles=[
        Role("tool", {_OBSERVATION + "type": "tool"}),
        Role("model", {_OBSERVATION + "type": "generation"}),
        Role("agent", {_OBSERVATION + "type": "agent"}),
    ],
    encoded=[(bag, {}) for bag in _BAGS],
    error_message=[_OBSERVATION + "status_message"],
    failed=[{_OBSERVATION + "level": "ERROR"}],
    conversation=["langfuse.session.id"],
    # `@observe` records positional arguments without their names.
    args=[At(_INPUT, path="kwargs", having='^\\{"args": ?\\[\\]'), _INPUT],
    result=[LANGFUSE_OUTPUT],
    bags=[*_BAGS, LANGFUSE_METADATA],
    model=[_OBSERVATION + "model.name"],
    inputs=[_INPUT],
    outputs=[LANGFUSE_OUTPUT],
    asked=[At(LANGFUSE_OUTPUT, path=f"$.tool_calls[0].{name}") for name in ("function.name", "name")],
    usage={
        "input_tokens": _used("prompt_tokens", "input_tokens", "input"),
        "output_tokens": _used("completion_tokens", "output_tokens", "output"),
        "tokens": _used("total_tokens", "total"),
        "cache_read_tokens": _used("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
        "cost": [At(_OBSERVATION + "cost_details", path="$.total")],
        "input_cost": [At(_OBSERVATION + "cost_details", path="$.input")],
        "output_cost": [At(_OBSERVATION + "cost_details", path="$.output")],
    },
)
