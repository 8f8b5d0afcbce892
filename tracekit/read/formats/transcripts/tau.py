"""The results of tau-bench and tau2-bench: one conversation for each task and trial."""

from collections import Counter
from collections.abc import Iterator

from tracekit.read.documents import Json, decode_json
from tracekit.read.formats.format import SHAPE_ERRORS, Format, Record, shape_fault
from tracekit.read.formats.transcripts.messages import read_message
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, Limit, Transcript, plain_values, start_run
from tracekit.read.items import Item
from tracekit.read.projection import Projection
from tracekit.values import as_text, value_at

_LIMITS: dict[str, Limit] = {
    "max_steps": "steps",
    "too_many_errors": "errors",
    "context_window_exceeded": "tokens",
    "timeout": "time",
}


def _claims(value: Json) -> bool:
    keys = value.members.keys()
    if "simulations" in keys:
        return b'"task_id"' in value.data and b'"messages"' in value.data
    return "task_id" in keys and ("traj" in keys or {"messages", "reward_info"} <= keys)


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    is_set = "simulations" in value.members
    info = decode_json(value.members["info"]) if is_set and "info" in value.members else None
    model, policy = value_at(info, ["agent_info", "llm"]), value_at(info, ["environment_info", "policy"])
    names: Counter[str] = Counter()
    for each in value.each("simulations") if is_set else [value]:
        try:
            transcript = _simulation(each, as_text(model), policy, names, projection)
        except SHAPE_ERRORS as error:
            yield shape_fault("simulation", error, each.line)
        else:
            yield from spans_of(transcript)


def _simulation(
    value: Json, model: str | None, policy: object, names: Counter[str], projection: Projection
) -> Transcript:
    record = value.without("traj", "messages", "info")
    if not value.has_list("traj" if "traj" in value.members else "messages"):
        raise TypeError("its messages are not a list")
    name = f"#task{record['task_id']}" + (f"-trial{record['trial']}" if record.get("trial") is not None else "")
    names[name] += 1
    facts = plain_values(record) | plain_values(record.get("reward_info"))
    agent = start_run(name if names[name] == 1 else f"{name}-{names[name]}", value, projection, facts)
    agent.model = model
    ending = str(record.get("termination_reason")).lower()
    agent.transcript.limit, agent.transcript.failed = _LIMITS.get(ending), ending.endswith("_error")
    agent.instruct(record.get("policy") or policy)
    for each in value.each("traj", "messages"):
        agent.transcript.read_record("message", each, _message, agent)
    # The first tau-bench gives no reason, but its user says when the talk is over.
    has_stopped = any("###STOP###" in each.text for each in agent.unanswered)
    agent.transcript.ended = bool(record.get("termination_reason")) or has_stopped
    return agent.transcript


def _message(agent: Agent, message: Record) -> None:
    if "tool_messages" in message:
        for each in message["tool_messages"]:
            _message(agent, each)
    elif message.get("requestor") == "user" or (message["role"] == "user" and message.get("tool_calls")):
        agent.transcript.skip("message", "about a tool of the simulated user")
    elif message["role"] == "tool":
        call = agent.awaiting(message.get("tool_call_id") or message.get("id"), message.get("name"))
        # The first tau-bench has no flag: its tools fail by returning such a text.
        failed = bool(message.get("error")) or str(message.get("content")).startswith("Error")
        agent.answer(call, message.get("content"), failed)
    else:
        read_message(agent, message)


FORMAT = Format("tau-bench", _claims, _read)
