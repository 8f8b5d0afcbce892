"""The Vercel AI SDK's own telemetry."""

from tracekit.steps.dialects.dialect import At, Dialect, Like, Role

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
    asked=[At("ai.response.toolCalls", path="$[0].toolName")],
    usage={
        "input_tokens": ["ai.usage.inputTokens", "ai.usage.promptTokens"],
        "output_tokens": ["ai.usage.outputTokens", "ai.usage.completionTokens"],
        "tokens": ["ai.usage.totalTokens", "ai.usage.tokens"],
        "cache_read_tokens": ["ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"],
        "cache_write_tokens": ["ai.usage.inputTokenDetails.cacheWriteTokens"],
    },
)
