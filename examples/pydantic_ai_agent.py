"""A guard in a Pydantic AI agent: the model is offered only the allowed tools, and reads each refusal.

The model is scripted, so this needs no key. It asks for too large a refund, and then for the right one.
"""

from typing import Any

from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

import tracekit

RULES = {
    "transitions": {"find_order": ["refund"]},
    "states": {"refund": {"when": "args.amount <= find_order.result.paid"}},
}
SCRIPT = [
    ("find_order", {"order": 7}),
    ("refund", {"order": 7, "amount": 90}),
    ("refund", {"order": 7, "amount": 40}),
]
Context = RunContext[tracekit.Guard]
Tool = ToolsetTool[tracekit.Guard]


def scripted_model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Stands in for a model."""
    # Pydantic AI may add a system prompt that says which tools have gone.
    latest = next(getattr(part, "content", "") for part in messages[-1].parts if part.part_kind != "system-prompt")
    print(f"read:    {latest}\noffered: {[each.name for each in info.function_tools]}")
    turn = sum(isinstance(message, ModelResponse) for message in messages)
    return ModelResponse([ToolCallPart(*SCRIPT[turn]) if turn < len(SCRIPT) else TextPart("You will get 40 back.")])


def find_order(order: int) -> dict[str, int]:
    """Look an order up."""
    return {"order": order, "paid": 40}


def refund(order: int, amount: int) -> str:
    """Pay money back."""
    return f"Refunded {amount} for order {order}."


class Guarded(WrapperToolset[tracekit.Guard]):
    """Guards any toolset. The guard comes with each run as its `deps`, so one agent serves all runs."""

    async def get_tools(self, ctx: Context) -> dict[str, Tool]:
        tools = await super().get_tools(ctx)
        return {name: tools[name] for name in ctx.deps.allowed_tools(tools)}

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Context, tool: Tool) -> Any:
        try:
            async with ctx.deps.step(name, tool_args) as step:
                step.result = await super().call_tool(name, tool_args, ctx, tool)
        except tracekit.Refused as refused:
            raise ModelRetry(str(refused)) from refused
        return step.result


agent = Agent(
    FunctionModel(scripted_model),
    deps_type=tracekit.Guard,
    toolsets=[Guarded(FunctionToolset([find_order, refund]))],
    retries=3,  # Each refusal uses one up.
)

if __name__ == "__main__":
    guard = tracekit.Guard(RULES)
    agent.run_sync("Refund order 7.", deps=guard)
    print(f"findings: {guard.finish()}")
