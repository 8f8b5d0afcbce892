"""A guard in a LangGraph agent: the model is offered only the allowed tools, and reads each refusal.

The model is scripted, so this needs no key. It asks for a refund too early, and then for too much.
"""

from collections.abc import Callable, Sequence

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.tools import BaseTool, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import tracekit

RULES = {
    "transitions": {"find_order": ["refund"]},
    "states": {"refund": {"when": "args.amount <= find_order.result.paid"}},
}
SCRIPT = [
    ("refund", {"order": 7, "amount": 90}),
    ("find_order", {"order": 7}),
    ("refund", {"order": 7, "amount": 90}),
    ("refund", {"order": 7, "amount": 40}),
]
Model = Callable[[Sequence[AnyMessage], list[BaseTool]], AIMessage]


def scripted_model(messages: Sequence[AnyMessage], tools: list[BaseTool]) -> AIMessage:
    """Stands in for `chat_model.bind_tools(tools).invoke(messages)`."""
    print(f"read:    {messages[-1].content}\noffered: {[each.name for each in tools]}")
    turn = sum(isinstance(message, AIMessage) for message in messages)
    if turn == len(SCRIPT):
        return AIMessage("You will get 40 back.")
    name, args = SCRIPT[turn]
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": str(turn)}])


def tell_the_model(refused: tracekit.Refused) -> str:
    """ToolNode reads the annotation, and lets every other exception pass."""
    return str(refused)


def run_agent(model: Model, guard: tracekit.Guard, request: str) -> None:
    @tool
    @guard.tool
    def find_order(order: int) -> dict[str, int]:
        """Look an order up."""
        return {"order": order, "paid": 40}

    @tool
    @guard.tool
    def refund(order: int, amount: int) -> str:
        """Pay money back."""
        return f"Refunded {amount} for order {order}."

    tools = [find_order, refund]

    def think(state: MessagesState) -> MessagesState:
        return {"messages": [model(state["messages"], guard.allowed_tools(tools))]}

    graph = StateGraph(MessagesState)
    graph.add_node("think", think)
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=tell_the_model))
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", tools_condition)
    graph.add_edge("tools", "think")
    graph.compile().invoke({"messages": [HumanMessage(request)]})


if __name__ == "__main__":
    guard = tracekit.Guard(RULES)
    run_agent(scripted_model, guard, "Refund order 7.")
    print(f"findings: {guard.finish()}")
