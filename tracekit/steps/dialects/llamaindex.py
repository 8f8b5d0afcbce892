"""LlamaIndex's workflows and agents, as its own exporter and OpenInference record them. A span is `Class.method`."""

from tracekit.steps.dialects.dialect import SPAN_NAME, At, Dialect, Like, Marks, Role, raised
from tracekit.steps.dialects.openinference import KIND

# Its own exporter puts these on a step and on every span inside it.
_EVENT, _SUMMARY = "llamaindex.step.input_event", "llamaindex.step.input_summary"
_METHOD = At(SPAN_NAME, pattern=r"\.([^\W_]\w*)$")
_CLASS = At(SPAN_NAME, pattern=r"(\w+)\.run$")
_AGENT_EVENTS = ("AgentWorkflowStartEvent", "AgentInput", "AgentSetup", "AgentOutput", "ToolCall", "ToolCallResult")
_AGENT_STEP = Like(r"^(BaseWorkflowAgent|AgentWorkflow)\.")
_CALL = r"(?s)^ToolCall\(.*?\b{}='([^']+)'"
# In OpenInference a step is known by its arguments: the workflow's context, or an event.
_TAKES_EVENT = Like(r'^\{"(\w+": "<[\w.]*workflows?\.context[\w.]*\.Context |(\w+_)?ev(ent)?": "\w+\()')
_STEP: Marks = {KIND: "CHAIN", _METHOD: True, "input.value": _TAKES_EVENT}
_OUTPUT = '^\\{"blocks":.*"raw_output":'

LLAMAINDEX = Dialect(
    "LlamaIndex",
    roles=[
        Role("agent", {SPAN_NAME: Like(r"^((Function|ReAct|CodeAct)Agent|AgentWorkflow)\.run$")}, [_CLASS]),
        Role(None, {KIND: "LLM", SPAN_NAME: Like(r"\._prepare_chat_with_tools$")}),
        Role(
            "tool",
            {_EVENT: "ToolCall", SPAN_NAME: Like(r"Tool\w*\.(a?call|__call__)$")},
            [At(_SUMMARY, pattern=_CALL.format("tool_name"))],
        ),
        Role("model", {_EVENT: True, SPAN_NAME: Like(r"^\w+\.a?(stream_)?(chat|complete)$"), KIND: False}),
        Role("workflow", {_EVENT: True, _CLASS: True}, [_CLASS]),
        Role("node", {_EVENT: _AGENT_EVENTS, _METHOD: True}, [_METHOD], stock=True),
        Role("node", {_EVENT: True, _METHOD: True}, [_METHOD]),
        Role("workflow", {KIND: "CHAIN", _CLASS: True, "input.value": Like(r'^\{"init_state"')}, [_CLASS]),
        Role("node", {**_STEP, SPAN_NAME: _AGENT_STEP}, [_METHOD], stock=True),
        Role("node", _STEP, [_METHOD]),
    ],
    failed=[{At("output.value", path="$.is_error", beside="tool.name", having=_OUTPUT): "true"}],
    interrupted=raised("WaitingForEvent"),
    result=[At("output.value", path="raw_output", beside="tool.name", having=_OUTPUT)],
)
