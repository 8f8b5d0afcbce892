"""Claude Code's session logs, its sub-agents' files, and what `--output-format stream-json` prints."""

import re
from collections.abc import Iterator

from tracekit.read.documents import Json
from tracekit.read.fields import STATE_KEYS
from tracekit.read.formats.format import Log, Record, any_of
from tracekit.read.formats.transcripts.messages import read_reply, read_user, text_of
from tracekit.read.formats.transcripts.transcript import Agent, Limit, ToolCall, Transcript, spans_of
from tracekit.read.items import Item
from tracekit.values import as_text, value_at

_FACTS = {"cwd": "cwd", "gitBranch": "git_branch", "version": "version"}
_DELEGATES = ("Task", "Agent")
_SHELLS = ("Bash", "PowerShell")
_POLLS = ("TaskOutput", "BashOutput")
_STOPS = ("TaskStop", "KillShell", "KillBash")
_LIMITS: dict[str, Limit] = {
    "error_max_turns": "steps",
    "error_max_budget_usd": "cost",
    "error_max_structured_output_retries": "errors",
}
_IN_BACKGROUND = re.compile(r"Command [^\n]*?background[^\n]*?ID: ([\w-]+)")
_NOTIFICATION = re.compile(r"<task-notification>(.*?)</task-notification>", re.DOTALL)
_TAG = re.compile(r"<(task-id|status|exit_code|summary)>(.*?)</\1>", re.DOTALL)
_BAD_EXIT = re.compile(r"exit code -?[1-9]\d*\)?\Z")


def _claims(value: Json) -> bool:
    keys = value.members.keys()
    if {"type", "sessionId", "parentUuid"} <= keys or {"type", "message", "parent_tool_use_id"} <= keys:
        return True
    if bytes(value.members.get("type", b"")) not in (b'"user"', b'"assistant"') or "message" not in keys:
        return False
    return STATE_KEYS.isdisjoint(keys) and {"role", "content"} <= value.member("message").members.keys()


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
        self._background: dict[str, tuple[Agent, ToolCall]] = {}

    def read(self, record: Record) -> None:
        if record.get("uuid") in self._chains:
            self.transcript.skip("record", "written again")
            return
        chain = self._chain(record)
        if record.get("uuid"):
            self._chains[record["uuid"]] = chain
        if record.get("type") not in ("user", "assistant"):
            self._notice(record)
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

    def _notice(self, record: Record) -> None:
        """A record that is no message."""
        kind, subtype = record.get("type"), str(record.get("subtype"))
        if kind == "result":
            self.transcript.limit, self.transcript.ended = _LIMITS.get(subtype), True
            self.transcript.failed = subtype.startswith("error") or bool(record.get("is_error"))
        elif kind == "progress" and isinstance(record.get("data"), dict):
            self._link(self._pending(record.get("parentToolUseID")), record["data"].get("agentId"))
        elif kind == "attachment" and value_at(record.get("attachment"), ["type"]) == "max_turns_reached":
            self.transcript.limit = self.transcript.limit if record.get("isSidechain") else "steps"
        elif subtype == "task_notification":
            self._task_ended(record.get("task_id"), record)
        elif self._background and kind in ("attachment", "queue-operation"):
            self._notified(text_of(record.get("content") or value_at(record.get("attachment"), ["prompt"])))
        self.transcript.skip_record()

    def _notified(self, text: str) -> None:
        for body in _NOTIFICATION.findall(text):
            tags = dict(reversed(_TAG.findall(body)))
            self._task_ended(tags.get("task-id"), tags)

    def _task_ended(self, task: object, report: Record, output: object = None) -> None:
        status = report.get("status")
        if status not in (None, "running", "pending") and (started := self._background.pop(str(task), None)):
            bad_exit = report.get("exit_code", "0") != "0" or _BAD_EXIT.search(report.get("summary") or "")
            started[0].finish(started[1], status != "completed" or bool(bad_exit), output)

    def _follow(self, agent: Agent, call: ToolCall, details: object) -> None:
        """A command in the background has the status that a later poll or notification gives."""
        if call.failed or call.name not in (*_SHELLS, *_POLLS, *_STOPS) or not isinstance(call.args, dict):
            return
        text = as_text(call.result) or ""
        if call.name in _SHELLS:
            task = details.get("backgroundTaskId") if isinstance(details, dict) else None
            task = task or ((found := _IN_BACKGROUND.match(text)) and found[1])
            if task or call.args.get("run_in_background") is True:
                call.running, self._background[str(task)] = True, (agent, call)
            return
        # What the command printed comes after the tags, and may look like them.
        report = dict(reversed(_TAG.findall(re.split("<(?:output|stdout|stderr)>", text)[0])))
        task = any_of(call.args, "task_id", "bash_id", "shell_id")
        self._task_ended(task, {"status": "killed"} if call.name in _STOPS else report, text)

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
        origin = message.get("id")
        reply = agent.reply(origin)
        reply.failed, reply.origin, reply.copied = failed, origin, True if record.get("forkedFrom") else None
        if agent.parent is None:  # The session went on.
            self.transcript.limit, self.transcript.failed, self.transcript.ended = None, False, False
        if not failed:
            most = reply.usage.get("output_tokens", 0)
            read_reply(agent, reply, message)
            if most:
                reply.usage["output_tokens"] = max(most, reply.usage["output_tokens"])

    def _user(self, agent: Agent, record: Record, message: Record) -> None:
        if self._background:
            self._notified(text_of(message.get("content")))
        if record.get("isMeta") or record.get("isCompactSummary"):
            for reply in agent.replies[-1:]:
                reply.unread_answer = True
            agent.receive(None)
            agent.instruct(text_of(message.get("content")))
            return
        waiting = list(agent.pending)
        read_user(agent, message["content"])
        answered = [call for call in waiting if call.answered]
        details = any_of(record, "toolUseResult", "tool_use_result")
        for call in answered:
            self._follow(agent, call, details if len(answered) == 1 else None)
        if answered and isinstance(details, dict):
            self._link(answered[0], details.get("agentId"))


def _parent_span_id(agent_id: object) -> str:
    """The span id of the call that started a sub-agent, which both its file and the session's can compute."""
    return f"started:{agent_id}"


LOG = Log("Claude Code", _claims, _read)
