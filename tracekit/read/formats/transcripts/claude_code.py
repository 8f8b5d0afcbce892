"""Claude Code's session logs, its sub-agents' files, and what `--output-format stream-json` prints."""

from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.formats.format import Log, Record
from tracekit.read.formats.transcripts.messages import read_reply, read_user, text_of
from tracekit.read.formats.transcripts.transcript import Agent, ToolCall, Transcript, spans_of
from tracekit.read.items import Item

_FACTS = {"cwd": "cwd", "gitBranch": "git_branch", "version": "version"}
_DELEGATES = ("Task", "Agent")


def _claims(value: Json) -> bool:
    keys = value.members.keys()
    return {"type", "sessionId", "parentUuid"} <= keys or {"type", "message", "parent_tool_use_id"} <= keys


def _read(lines: Iterator[Json]) -> Iterator[Item]:
    sessions: dict[str, _ClaudeSession] = {}
    run = ""
    for line in lines:
        run = str(line.value.get("sessionId") or line.value.get("session_id") or run)
        if run not in sessions:
            sessions[run] = _ClaudeSession(run)
        sessions[run].transcript.read_record("record", line, sessions[run].read)
    for session in sessions.values():
        yield from spans_of(session.transcript)


class _ClaudeSession:
    def __init__(self, run: str) -> None:
        self.transcript = Transcript(run)
        self._agents: dict[str, Agent] = {}
        self._chains: dict[str, str] = {}
        self._linked: set[str] = set()

    def read(self, record: Record) -> None:
        if record.get("uuid") in self._chains:
            self.transcript.skip("record", "written again")
            return
        chain = self._chain(record)
        if record.get("uuid"):
            self._chains[record["uuid"]] = chain
        if record.get("type") not in ("user", "assistant"):
            if record.get("type") == "progress" and isinstance(record.get("data"), dict):
                self._link(self._pending(record.get("parentToolUseID")), record["data"].get("agentId"))
            self.transcript.skip_record()
            return
        message = record["message"]
        if chain not in self._agents:
            self._agents[chain] = self._subagent(record) if chain else Agent(self.transcript)
        facts = {name: record[key] for key, name in _FACTS.items() if record.get(key)}
        self.transcript.facts = facts | self.transcript.facts
        if record["type"] == "assistant":
            self._reply(self._agents[chain], record, message)
        else:
            self._user(self._agents[chain], record, message)

    def _chain(self, record: Record) -> str:
        """Which agent wrote this. The main one is the empty name."""
        if not record.get("isSidechain"):
            return record.get("parent_tool_use_id") or ""
        inherited = self._chains.get(record.get("parentUuid") or record.get("logicalParentUuid") or "")
        return record.get("agentId") or inherited or record.get("uuid") or "sidechain"

    def _pending(self, call_id: object) -> ToolCall | None:
        return next((call for agent in self._agents.values() for call in agent.pending if call.id == call_id), None)

    def _subagent(self, record: Record) -> Agent:
        call = self._pending(record.get("parent_tool_use_id")) or self._delegation(record["message"].get("content"))
        if call is None:
            return Agent(self.transcript, "subagent", _parent_span_id(record.get("agentId")))
        kind = call.args.get("subagent_type") if isinstance(call.args, dict) else None
        return Agent(self.transcript, str(kind or "subagent"), call)

    def _delegation(self, prompt: object) -> ToolCall | None:
        """Within one file no id links a sub-agent to its call, but its first message is that call's prompt."""
        agents = self._agents.values()
        linked = [agent.parent for agent in agents]
        free = [call for agent in agents for call in agent.pending if call.name in _DELEGATES and call not in linked]
        same = [call for call in free if isinstance(call.args, dict) and call.args.get("prompt") == prompt]
        return next(iter(same or free), None)

    def _link(self, call: ToolCall | None, agent_id: str | None) -> None:
        """An agent that is resumed stays inside the call that first started it."""
        if call and agent_id and agent_id not in self._linked:
            self._linked.add(agent_id)
            call.span_id = _parent_span_id(agent_id)

    def _reply(self, agent: Agent, record: Record, message: Record) -> None:
        failed = bool(record.get("isApiErrorMessage"))
        if message.get("model") == "<synthetic>" and not failed:
            self.transcript.skip("message", "that no model wrote")
            return
        # Every line of a message repeats its usage, and the last has the final count.
        reply = agent.reply(message.get("id"))
        reply.failed = failed
        if not failed:
            read_reply(agent, reply, message)

    def _user(self, agent: Agent, record: Record, message: Record) -> None:
        if record.get("isMeta") or record.get("isCompactSummary"):
            agent.receive(None)
            agent.instruct(text_of(message.get("content")))
            return
        waiting = list(agent.pending)
        read_user(agent, message["content"])
        if isinstance(result := record.get("toolUseResult"), dict):
            self._link(next((call for call in waiting if call.answered), None), result.get("agentId"))


def _parent_span_id(agent_id: object) -> str:
    """The span id of the call that started a sub-agent, which both its file and the session's can compute."""
    return f"started:{agent_id}"


LOG = Log("Claude Code", _claims, _read)
