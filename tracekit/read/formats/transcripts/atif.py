"""Harbor's Agent Trajectory Interchange Format."""

import re
from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Format, Record
from tracekit.read.formats.transcripts.messages import read_user, result_of, text_of, usage_of
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import (
    Agent,
    ToolCall,
    Transcript,
    plain_values,
)
from tracekit.read.items import Item
from tracekit.read.projection import Projection


def _claims(value: Json) -> bool:
    return "steps" in value.members and bytes(value.members.get("schema_version", b"")).startswith(b'"ATIF')


def _read(value: Json, projection: Projection) -> Iterator[Item]:
    record = value.value
    # The trajectories of one session share its id.
    run = "/".join(str(record[key]) for key in ("session_id", "trajectory_id") if record.get(key))
    transcript = Transcript(
        run or f"#{value.line}", projection, plain_values(record.get("extra")) | plain_values(record)
    )
    # Harbor numbers the session's id in each continuation.
    session = re.sub(r"-cont-\d+$", "", str(record.get("session_id")))
    transcript.facts |= {
        "tracekit.history": f"ATIF {session}",
        "tracekit.copied": False,
        "tracekit.continued_in": record.get("continued_trajectory_ref"),
    }
    transcript.read_record("trajectory", value, _trajectory, transcript, value, None)
    yield from spans_of(transcript)


def _trajectory(transcript: Transcript, value: Json, parent: ToolCall | None, record: Record) -> None:
    if not isinstance(record["steps"], list):
        raise TypeError("its steps are not a list")
    about = record.get("agent") or {}
    agent = Agent(transcript, str(about.get("name") or "assistant"), parent)
    agent.model = about.get("model_name")
    agent.offer(about.get("tool_definitions"))
    embedded = list(value.each("subagent_trajectories"))
    for step in value.each("steps"):
        transcript.read_record("step", step, _step, agent, embedded, step)
    transcript.skip("sub-agent", "that no tool call started", len(embedded))


def _step(agent: Agent, embedded: list[Json], value: Json, step: Record) -> None:
    if step.get("is_copied_context"):
        agent.transcript.skip("message", "copied from an earlier trajectory")
        return
    if step["source"] == "user":
        read_user(agent, step.get("message"))
        return
    if step["source"] != "agent":
        agent.instruct(text_of(step.get("message")))
        return
    reply = agent.reply()
    reply.texts.append(text_of(step.get("message")))
    metrics = step.get("metrics") or {}
    reply.model, reply.usage = step.get("model_name") or reply.model, usage_of(metrics, metrics.get("cost_usd"))
    calls = [
        agent.ask(reply, each.get("tool_call_id"), each["function_name"], each.get("arguments"))
        for each in step.get("tool_calls") or ()
    ]
    results = (step.get("observation") or {}).get("results") or []
    unnamed = [each for each in results if not each.get("source_call_id")]
    for number, call in enumerate(calls):
        # A terminal agent sees one screen after all of its commands, and that names no call.
        shared = unnamed[number : number + 1] if len(unnamed) == len(calls) else unnamed
        own = [each for each in results if str(each.get("source_call_id")) == call.id] or shared
        for reference in (each for result in own for each in result.get("subagent_trajectory_ref") or ()):
            _subagent(agent.transcript, embedded, reference, call)
            agent.transcript.move_to(value, step.get("timestamp"))
        # Nothing is observed after `finish`, which ends the run.
        if own or call.name == "finish":
            agent.answer(call, result_of(own[0].get("content")) if own else None)


def _subagent(transcript: Transcript, embedded: list[Json], reference: Record, call: ToolCall) -> None:
    found = next((each for each in embedded if each.value.get("trajectory_id") == reference.get("trajectory_id")), None)
    if found is None:
        transcript.skip("sub-agent", "whose trajectory is in another file")
    else:
        embedded.remove(found)
        transcript.read_record("trajectory", found, _trajectory, transcript, found, call)


FORMAT = Format("ATIF", _claims, _read)
