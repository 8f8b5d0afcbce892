"""The state machine as tools. Each task is a run in the store, unless all share one."""

import json
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Any

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from msgspec import Meta

from tracekit.api.guard import Guard
from tracekit.api.rules import Rules
from tracekit.errors import TracekitError
from tracekit.live.finding import Refused
from tracekit.servers.mcp.messages import JsonObject, tool_error
from tracekit.wording import suggestion

_Name = Annotated[str, Meta(min_length=1, max_length=500)]
_Data = Annotated[JsonObject, Meta(description="Values that the rules ask for, by name.")]


class _OfTask(msgspec.Struct, forbid_unknown_fields=True):
    task_id: _Name


class _WithData(_OfTask):
    data: _Data = {}


class _Move(_OfTask):
    to: Annotated[_Name, Meta(description="The state to move to.")]
    event: Annotated[str, Meta(description="The event that causes the move, if the rules name events.")] = ""
    data: _Data = {}


TOOLS: dict[str, tuple[type[_OfTask], str]] = {
    "get_state": (_OfTask, "Get a task's state, its owner, and the moves that you may request now."),
    "request_move": (_Move, "Move a task to another state, and become its owner. The rules may refuse."),
    "claim_task": (_WithData, "Claim a task. Work on it only if this succeeds."),
    "complete_task": (_WithData, "Complete a task that you have claimed."),
}
_OWN_STATES = ("claim_task", "complete_task")
"""Offered only if the rules have such a state. Otherwise a policy would let every claim win."""


def input_schema(arguments: type[_OfTask]) -> JsonObject:
    schema: JsonObject = msgspec.json.schema_components([arguments])[1][arguments.__name__]
    return {key: value for key, value in schema.items() if key != "title"}


class TaskServer:
    def __init__(self, rules: Rules, store: str, run: str | None, enforce: bool) -> None:
        self._rules, self._run = rules, run
        self._guard_of = lru_cache(256)(lambda name: Guard(rules, run=name, store=store, enforce=enforce))
        self._tools = {name: tool for name, tool in TOOLS.items() if name not in _OWN_STATES or name in rules.states}

    async def serve(self, reader: Any, writer: Any, actor: str | None) -> None:
        instructions = f"Tasks follow the process `{self._rules.name}`. Request each move before you do its work."
        server: Server[object] = Server(
            "tracekit",
            instructions=instructions + (f" You are `{actor}`." if actor else ""),
            on_list_tools=self._list,
            on_call_tool=partial(self._call, actor),
        )
        await server.run(reader, writer, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=about, input_schema=input_schema(arguments))
                for name, (arguments, about) in self._tools.items()
            ]
        )

    async def _call(self, actor: str | None, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            state = self._answer(call.name, call.arguments or {}, actor)
            result = {"content": [{"type": "text", "text": json.dumps(state)}], "structuredContent": state}
        except Refused as refused:
            result = tool_error(str(refused))
        except (TracekitError, msgspec.ValidationError) as error:
            result = tool_error(f"Refused, and not run: {error}.")
        return types.CallToolResult.model_validate(result)

    def _answer(self, tool: str, arguments: JsonObject, actor: str | None) -> JsonObject:
        if tool not in self._tools:
            raise TracekitError(f"there is no tool `{tool}`; {suggestion(tool, self._tools)}")
        given = msgspec.convert(arguments, self._tools[tool][0])
        guard = self._guard_of(self._run or given.task_id)
        if isinstance(given, _Move):
            return self._move(guard, given, actor)
        if isinstance(given, _WithData):
            return self._move(guard, _Move(given.task_id, tool, data=given.data), actor)
        step, allowed = guard._session.position(actor)
        return {
            "task_id": given.task_id,
            "state": step and step.state,
            "owner": step and step.actor,
            "allowed": allowed,
        }

    def _move(self, guard: Guard, move: _Move, actor: str | None) -> JsonObject:
        if "actor" in move.data:
            raise TracekitError("your connection says who you are; leave `actor` out of `data`")
        values = move.data | {"task_id": move.task_id}
        guard.move(move.to, values, actor=actor, event=move.event, data=values)
        moved: JsonObject = {"task_id": move.task_id, "state": move.to, "owner": actor}
        with suppress(TracekitError):  # The move is recorded, so the agent must learn that it has won.
            moved["allowed"] = guard.allowed(actor=actor)
        return moved
