"""Claude Code's session logs, its sub-agents' files, and what `--output-format stream-json` prints."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from tracekit.read.documents import Json, Line
from tracekit.read.fields import STATE_KEYS
from tracekit.read.formats.format import SHAPE_ERRORS, Log, Record, any_of, shape_fault
from tracekit.read.formats.transcripts.messages import (
    ChatMessage,
    Plain,
    WholeMessage,
    read_reply,
    read_user,
    result_in,
    text_of,
)
from tracekit.read.formats.transcripts.spans import spans_of
from tracekit.read.formats.transcripts.transcript import Agent, Limit, ToolCall, Transcript, decoded
from tracekit.read.items import Item
from tracekit.read.projection import Projection
from tracekit.values import as_text, encode, value_at

_FACTS = ("cwd", "git_branch", "version")
_DELEGATES = ("Task", "Agent")
_SHELLS = ("Bash", "PowerShell")
_POLLS = ("TaskOutput", "BashOutput")
_STOPS = ("TaskStop", "KillShell", "KillBash")
_FOLLOWED = frozenset({*_SHELLS, *_POLLS, *_STOPS})
_LIMITS: dict[str, Limit] = {
    "error_max_turns": "steps",
    "error_max_budget_usd": "cost",
    "error_max_structured_output_retries": "errors",
}
_IN_BACKGROUND = re.compile(r"Command [^\n]*?background[^\n]*?ID: ([\w-]+)")
_MAY_SAY_BACKGROUND = (b'"Command ', b"[", b"{")  # A command's output may be long, and most need not be decoded.
_NOTIFICATION = re.compile(r"<task-notification>(.*?)</task-notification>", re.DOTALL)
_TAG = re.compile(r"<(task-id|status|exit_code|summary)>(.*?)</\1>", re.DOTALL)
_BAD_EXIT = re.compile(r"exit code -?[1-9]\d*\)?\Z")


class _Details(msgspec.Struct, rename="camel", gc=False):
    """The harness's own account of a result. Most of it repeats the result, or the whole file that was edited."""

    agent_id: Any = None
    background_task_id: Any = None


_AnyDetails = _Details | list[msgspec.Raw] | Plain


class _Entry(msgspec.Struct, rename="camel", gc=False):
    """What tool calls need of a line. Every field takes any value, so a wrong one matters only where it is used."""

    parent_uuid: Any = None
    is_sidechain: Any = None
    session_id: Any = None
    type: Any = None
    message: ChatMessage | list[msgspec.Raw] | Plain = None
    uuid: Any = None
    timestamp: Any = None
    tool_use_result: _AnyDetails = None
    agent_id: Any = None
    logical_parent_uuid: Any = None
    forked_from: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    is_api_error_message: Any = None
    subtype: Any = None
    content: Any = None
    attachment: Any = None
    data: _AnyDetails = None
    progress_of: Any = msgspec.field(name="parentToolUseID", default=None)
    status: Any = None
    summary: Any = None
    # `stream-json` spells its keys in another way.
    streamed_session_id: Any = msgspec.field(name="session_id", default=None)
    streamed_result: _AnyDetails = msgspec.field(name="tool_use_result", default=None)
    parent_tool_use_id: Any = msgspec.field(name="parent_tool_use_id", default=None)
    is_error: Any = msgspec.field(name="is_error", default=None)
    task_id: Any = msgspec.field(name="task_id", default=None)
    exit_code: Any = msgspec.field(name="exit_code", default="0")


class _WholeEntry(_Entry, rename="camel"):
    message: WholeMessage | list[msgspec.Raw] | Plain = None
    cwd: Any = None
    version: Any = None
    git_branch: Any = None


def _claims(value: Json) -> bool:
    keys = value.members.keys()
    if {"type", "sessionId", "parentUuid"} <= keys or {"type", "message", "parent_tool_use_id"} <= keys:
        return True
    if bytes(value.members.get("type", b"")) not in (b'"user"', b'"assistant"') or "message" not in keys:
        return False
    return STATE_KEYS.isdisjoint(keys) and {"role", "content"} <= value.member("message").members.keys()


def _read(lines: Iterator[Line], projection: Projection) -> Iterator[Item]:
    sessions: dict[str, _ClaudeSession] = {}
    run, session = None, None
    for line in lines:
        record: _Entry = line.value
        if (named := record.session_id or record.streamed_session_id or run) != run or session is None:
            run = str(named or "")
            session = sessions[run] = sessions.get(run) or _ClaudeSession(run, projection)
        try:
            session.read(line, record)
        except SHAPE_ERRORS as error:
            session.transcript.faults.append(shape_fault("record", error, line.line))
    for session in sessions.values():
        yield from spans_of(session.transcript)


class _ClaudeSession:
    def __init__(self, run: str, projection: Projection) -> None:
        self.transcript = Transcript(run, projection)
        self._agents: dict[str, Agent] = {}
        self._chains: dict[str, str] = {}
        """Which agent wrote each record. The main one is the empty name."""
        self._unknown_facts = [*_FACTS] if projection.model_calls else []
        self._linked: set[str] = set()
        self._background: dict[str, tuple[Agent, ToolCall]] = {}

    def read(self, line: Line, record: _Entry) -> None:
        self.transcript.move_to(line, record.timestamp)
        uuid, chains, message = record.uuid, self._chains, record.message
        if uuid in chains:
            self.transcript.skip("record", "written again")
            return
        if record.is_sidechain:
            inherited = chains.get(record.parent_uuid or record.logical_parent_uuid)
            chain = record.agent_id or inherited or uuid or "sidechain"
        else:
            chain = record.parent_tool_use_id or ""
        if uuid:
            chains[uuid] = chain
        if not (is_reply := record.type == "assistant") and record.type != "user":
            self._notice(record)
            return
        if type(message) is not ChatMessage and type(message) is not WholeMessage:
            raise KeyError("message")
        if (agent := self._agents.get(chain)) is None:
            agent = self._agents[chain] = self._subagent(record, message) if chain else Agent(self.transcript)
        if self._unknown_facts:
            self._learn_facts(record)
        if is_reply:
            self._reply(agent, record, message)
        else:
            self._user(agent, record, message)

    def _learn_facts(self, record: _Entry) -> None:
        facts = self.transcript.facts
        for name in self._unknown_facts:
            if value := getattr(record, name):
                facts[name] = value
                self._unknown_facts = [each for each in _FACTS if each not in facts]

    def _notice(self, record: _Entry) -> None:
        """A record that is no message."""
        kind, subtype = record.type, str(record.subtype)
        if kind == "result":
            self.transcript.limit, self.transcript.ended = _LIMITS.get(subtype), True
            self.transcript.failed = subtype.startswith("error") or bool(record.is_error)
        elif kind == "progress" and isinstance(record.data, _Details):
            self._link(self._pending(record.progress_of), record.data.agent_id)
        elif kind == "attachment" and value_at(record.attachment, ["type"]) == "max_turns_reached":
            self.transcript.limit = self.transcript.limit if record.is_sidechain else "steps"
        elif subtype == "task_notification":
            report = {"status": record.status, "exit_code": record.exit_code, "summary": record.summary}
            self._task_ended(record.task_id, report)
        elif self._background and kind in ("attachment", "queue-operation"):
            self._notified(text_of(record.content or value_at(record.attachment, ["prompt"])))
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

    def _follow(self, agent: Agent, call: ToolCall, details: _AnyDetails) -> None:
        """A command in the background has the status that a later poll or notification gives."""
        if call.name in _SHELLS:
            task = details.background_task_id if type(details) is _Details else None
            if not task and (type(call.result) is not bytes or call.result.startswith(_MAY_SAY_BACKGROUND)):
                task = (found := _IN_BACKGROUND.match(as_text(result_in(call)) or "")) and found[1]
            if task or _argument(call, "run_in_background") is True:
                call.result, call.running = result_in(call), True
                self._background[str(task or None)] = agent, call
            return
        text = as_text(result_in(call)) or ""
        # What the command printed comes after the tags, and may look like them.
        report = dict(reversed(_TAG.findall(re.split("<(?:output|stdout|stderr)>", text)[0])))
        task = any_of(args, "task_id", "bash_id", "shell_id") if isinstance(args := decoded(call.args), dict) else None
        self._task_ended(task, {"status": "killed"} if call.name in _STOPS else report, text)

    def _pending(self, call_id: object) -> ToolCall | None:
        return next((call for agent in self._agents.values() for call in agent.pending if call.id == call_id), None)

    def _subagent(self, record: _Entry, message: ChatMessage) -> Agent:
        call = self._pending(record.parent_tool_use_id) or self._delegation(message.content)
        if call is None:
            return Agent(self.transcript, "subagent", _parent_span_id(record.agent_id))
        return Agent(self.transcript, str(_argument(call, "subagent_type") or "subagent"), call)

    def _delegation(self, prompt: object) -> ToolCall | None:
        """Within one file no id links a sub-agent to its call, but its first message is that call's prompt."""
        agents = self._agents.values()
        linked = [agent.parent for agent in agents]
        free = [call for agent in agents for call in agent.pending if call.name in _DELEGATES and call not in linked]
        same = [call for call in free if len(free) == 1 or _argument(call, "prompt") == prompt]
        return next(iter(same or free), None)

    def _link(self, call: ToolCall | None, agent_id: str | None) -> None:
        """An agent that is resumed stays inside the call that first started it."""
        if call and agent_id and agent_id not in self._linked:
            self._linked.add(agent_id)
            call.span_id = _parent_span_id(agent_id)

    def _reply(self, agent: Agent, record: _Entry, message: ChatMessage) -> None:
        if message.model == "<synthetic>" and not record.is_api_error_message:
            self.transcript.skip("message", "that no model wrote")
            return
        reply = agent.reply(message.id)
        reply.origin, reply.copied = message.id, True if record.forked_from else None
        if agent.parent is None:  # The session went on.
            transcript = self.transcript
            transcript.limit, transcript.failed, transcript.ended = None, False, False
        reply.failed = failed = bool(record.is_api_error_message)
        if not failed:
            # Every line of a message repeats its usage, and the last has the final count.
            most = reply.usage.get("output_tokens")
            read_reply(agent, reply, message)
            if most:
                reply.usage["output_tokens"] = max(most, reply.usage["output_tokens"])

    def _user(self, agent: Agent, record: _Entry, message: ChatMessage) -> None:
        if self._background:
            self._notified(text_of(message.content))
        if record.is_meta or record.is_compact_summary:
            for reply in agent.replies[-1:]:
                reply.unread_answer = True
            agent.receive(None)
            agent.instruct(self.transcript.reads_replies and text_of(message.content))
            return
        if message.content is msgspec.UNSET:
            raise KeyError("content")
        answered = read_user(agent, message.content)
        details = record.tool_use_result or record.streamed_result
        for call in answered:
            if call.name in _FOLLOWED and not call.failed:
                self._follow(agent, call, details if len(answered) == 1 else None)
        if type(details) is _Details and details.agent_id and answered:
            self._link(answered[0], details.agent_id)


def _argument(call: ToolCall, key: str) -> object:
    if type(args := call.args) is bytes and key.encode() not in args and b"\\u" not in args:
        return None
    return args.get(key) if isinstance(args := decoded(args), dict) else None


def _parent_span_id(agent_id: object) -> str:
    """The span id of the call that started a sub-agent, which both its file and the session's can compute."""
    return xxh3_64_hexdigest(encode(f"started:{agent_id}"))


LOG = Log("Claude Code", _claims, _read, lambda projection: _WholeEntry if projection.model_calls else _Entry)
