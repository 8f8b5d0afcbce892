"""Real frameworks under the real OpenTelemetry SDK. The models are scripted."""

from itertools import pairwise
from typing import TypedDict

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tracekit
from tests.support.cases import found, trail

REVIEW = {"draft": ["approve"], "approve": ["send"]}


@pytest.fixture
def telemetry():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


@pytest.fixture
def langgraph_spans(telemetry):
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=telemetry[0])
    yield telemetry[1]
    LangChainInstrumentor().uninstrument()


def review_graph(approve, **options):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import END, START, StateGraph

    class Mail(TypedDict):
        text: str

    graph = StateGraph(Mail)
    for name in ("draft", "approve", "send"):
        graph.add_node(name, approve if name == "approve" else lambda state: {})
    for source, target in pairwise([START, "draft", "approve", "send", END]):
        graph.add_edge(source, target)
    return graph.compile(checkpointer=InMemorySaver(), **options)


def test_pydantic_ai_agent_that_skips_a_step(telemetry):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.models.instrumented import InstrumentationSettings

    script = iter([ToolCallPart("draft"), ToolCallPart("send"), TextPart("Sent.")])
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse(parts=[next(script)])), name="mailer")
    agent.instrument = InstrumentationSettings(tracer_provider=telemetry[0])
    for name in ("draft", "approve", "send"):
        agent.tool_plain(name=name)(lambda: "done")
    agent.run_sync("Write to the customer.")

    finished = telemetry[1].get_finished_spans()
    assert found(tracekit.load(finished, REVIEW)) == ["illegal-transition draft>send"]
    assert (
        trail(tracekit.load(finished, "agent-loop"))
        == "Idle " + "Reasoning Action Waiting " * 2 + "Reasoning Completion"
    )


def test_langgraph_interrupt_pauses_and_its_resumption_is_the_same_run(langgraph_spans):
    from langgraph.types import Command, interrupt

    graph, thread = review_graph(lambda state: {"text": interrupt("ok?")}), {"configurable": {"thread_id": "t"}}
    graph.invoke({"text": ""}, thread)
    assert tracekit.load(langgraph_spans, REVIEW).runs["outcome"].to_list() == ["paused"]
    graph.invoke(Command(resume="yes"), thread)
    graph.invoke({"text": "another"}, thread)
    runs = tracekit.load(langgraph_spans, REVIEW)
    assert (trail(runs), found(runs)) == ("draft approve send draft approve", [])
    assert runs.runs["outcome"].to_list() == ["succeeded", "paused"]


@pytest.mark.parametrize("edited", [False, True])
def test_langgraph_breakpoint_is_resumed_but_new_input_is_a_new_run(langgraph_spans, edited):
    graph, thread = review_graph(lambda state: {}, interrupt_before=["send"]), {"configurable": {"thread_id": "t"}}
    for _ in range(2):
        graph.invoke({"text": ""}, thread)
        if edited:
            graph.update_state(thread, {"text": "better"})
        graph.invoke(None, thread)
    runs = tracekit.load(langgraph_spans, REVIEW)
    assert (len(runs), found(runs)) == (2, [])
