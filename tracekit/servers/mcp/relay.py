"""Passes JSON-RPC messages between a client and the upstream server, and steps in only where they are about tools."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio
from mcp import types
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.types import JSONRPCError, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from tracekit.errors import TracekitError
from tracekit.live.finding import Refused
from tracekit.servers.mcp.calls import GuardedCalls
from tracekit.servers.mcp.messages import HANDSHAKE_FIRST, JsonObject, Log, Reader, Writer, error_response, tool_error
from tracekit.servers.mcp.upstream import Upstream

_POLL_SECONDS = 0.5
_LIST_CHANGED = "notifications/tools/list_changed"
_NO_VERDICT = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.PARSE_ERROR)
"""Errors which do not say that the tool failed."""


@dataclass
class _Pending:
    """A request of the client's that the upstream has not answered."""

    request: JSONRPCRequest
    metadata: object
    step: str | None = None
    tool: str = ""


class Relay:
    def __init__(
        self, client: Writer, upstream: Upstream, calls: GuardedCalls, may_have_changed: Callable[[], bool], log: Log
    ) -> None:
        self._client, self._upstream, self._calls, self._log = client, upstream, calls, log
        self._may_have_changed = may_have_changed
        self._pending: dict[str, _Pending] = {}
        self._in_doubt: dict[str, str] = {}
        """By request, the once-only steps that a late result may still end."""
        self._tasks: dict[str, _Pending] = {}
        """By task, the calls that the upstream runs in the background."""
        self._listed: dict[str, bool] = {}
        """The tools that the client has asked about, each with whether it is allowed."""
        self._is_initialized = False
        self._gone: str | None = None

    async def run(self, client: Reader) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._poll)
                async with anyio.create_task_group() as reading:
                    reading.start_soon(self._read_upstream)
                    with suppress(anyio.ClosedResourceError):
                        async for item in client:
                            if isinstance(item, SessionMessage):
                                await self._from_client(item)
                    self._gone = "the connection has closed"
                    await self._upstream.stop()  # Until then it may still answer.
                    reading.cancel_scope.deadline = anyio.current_time() + _POLL_SECONDS
                tasks.cancel_scope.cancel()
        finally:
            for pending in [*self._pending.values(), *self._tasks.values()]:
                self._abandon(pending)
            self._calls.write_ends()

    async def _from_client(self, item: SessionMessage) -> None:
        message = item.message
        if isinstance(message, JSONRPCRequest):
            pending = _Pending(message, item.metadata)
            if answer := self._own_answer(pending):
                await self._to_client(answer)
                return
            self._pending[str(message.id)] = pending
            self._in_doubt.pop(str(message.id), None)
        elif isinstance(message, JSONRPCNotification) and message.method == "tools/call":
            await self._to_client(error_response(None, types.INVALID_REQUEST, "`tools/call` needs an id"))
            return
        await self._upstream.stream.send(item)
        if isinstance(message, JSONRPCNotification) and message.method == "notifications/cancelled":
            await self._cancel(str((message.params or {}).get("requestId")))

    def _own_answer(self, pending: _Pending) -> JSONRPCMessage | None:
        """None if the request may go to the upstream. A tool call has then begun as a step."""
        request, params = pending.request, pending.request.params or {}
        self._is_initialized |= request.method == "initialize"
        if not self._is_initialized and request.method != "ping":
            return error_response(request.id, types.METHOD_NOT_FOUND, HANDSHAKE_FIRST)
        if str(request.id) in self._pending:
            return error_response(request.id, types.INVALID_REQUEST, "a request with this id is still running")
        if self._gone:
            return _failure(request, self._gone, f"Refused, and not run: {self._gone}.")
        if request.method == "tasks/result" and (call := self._tasks.pop(str(params.get("taskId")), None)):
            pending.step, pending.tool = call.step, call.tool
        if request.method != "tools/call":
            return None
        name, arguments = params.get("name"), params.get("arguments")
        if not name or not isinstance(name, str) or not isinstance(arguments, dict | None):
            return error_response(request.id, types.INVALID_PARAMS, "`name` must be text, and `arguments` an object")
        try:
            pending.step, pending.tool = self._calls.start(name, arguments or {}), name
        except Refused as refused:
            return _failure(request, "", str(refused))
        except TracekitError as error:
            return _failure(request, "", f"Refused, and not run: {error}.")
        return None

    async def _cancel(self, key: str) -> None:
        if pending := self._pending.pop(key, None):
            self._abandon(pending)
            await self._announce(pending)
            if isinstance(pending.metadata, ServerMessageMetadata) and pending.metadata.on_request_unanswered:
                with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    await pending.metadata.on_request_unanswered()

    def _abandon(self, pending: _Pending) -> None:
        if pending.step:
            remember = partial(self._in_doubt.__setitem__, str(pending.request.id), pending.step)
            self._calls.abandon(pending.step, pending.tool, remember)

    async def _read_upstream(self) -> None:
        async for item in self._upstream.stream:
            message = item.message
            if isinstance(message, JSONRPCRequest | JSONRPCNotification):
                await self._to_client(message, self._cause_of(message))
            elif isinstance(message, JSONRPCError) and message.id is None:
                await self._give_up(message.error.message)
            elif pending := self._pending.pop(str(message.id), None):
                await self._to_client(await self._answered(pending, message))
            elif (step := self._in_doubt.pop(str(message.id), None)) and (result := _success_in(message)):
                self._calls.end(step, result)
        if self._gone is None:
            self._gone = "the upstream server has closed its output; connect again to restart it"
            self._gone = f"the upstream server {await self._upstream.stop()}; connect again to restart it"
            self._log([self._gone])
        await self._give_up(self._gone)

    async def _give_up(self, cause: str) -> None:
        while self._pending:
            pending = self._pending.pop(next(iter(self._pending)))
            await self._to_client(self._unanswered(pending, cause))

    def _unanswered(self, pending: _Pending, cause: str) -> JSONRPCMessage:
        self._abandon(pending)
        text = f"No result: {cause}. The call may have taken effect, so find that out before you repeat it."
        return _failure(pending.request, cause, text)

    async def _answered(self, pending: _Pending, response: JSONRPCResponse | JSONRPCError) -> JSONRPCMessage:
        result = response.result if isinstance(response, JSONRPCResponse) else None
        if pending.step:
            if isinstance(response, JSONRPCError) and response.error.code in _NO_VERDICT:
                return self._unanswered(pending, response.error.message)
            if result and "task" in (pending.request.params or {}) and isinstance(result.get("task"), dict):
                self._tasks[str(result["task"].get("taskId"))] = pending
            elif result is None and pending.request.method == "tasks/result":  # The task may have been cancelled.
                self._abandon(pending)
            else:
                self._calls.end(pending.step, result)
            await self._announce(pending)  # First, so that the client knows before its next move.
        elif result and pending.request.method == "initialize":
            with suppress(KeyError, TypeError):
                result["capabilities"]["tools"]["listChanged"] = True
        elif result and pending.request.method == "tools/list" and isinstance(result.get("tools"), list):
            try:
                result["tools"] = self._only_allowed(result["tools"])
            except TracekitError as error:
                return error_response(response.id, types.INTERNAL_ERROR, str(error))
        return response

    def _only_allowed(self, tools: list[JsonObject]) -> list[JsonObject]:
        named = [each for each in tools if isinstance(each, dict) and isinstance(each.get("name"), str)]
        self._listed |= self._verdicts([each["name"] for each in named])
        return [each for each in named if self._listed[each["name"]]]

    def _verdicts(self, names: list[str]) -> dict[str, bool]:
        return dict.fromkeys(names, False) | dict.fromkeys(self._calls.allowed(names), True)

    async def _announce(self, cause: _Pending | None) -> None:
        """Tell the client if its list of tools is out of date."""
        try:
            verdicts = self._verdicts(list(self._listed))
        except TracekitError:
            return  # The next request is refused with the cause.
        if verdicts != self._listed:
            self._listed = verdicts
            await self._to_client(JSONRPCNotification(jsonrpc="2.0", method=_LIST_CHANGED), cause)

    async def _poll(self) -> None:
        """For what no message tells: another connection has moved the run, or the upstream has left children behind."""
        while True:
            await anyio.sleep(_POLL_SECONDS)
            if self._upstream.has_exited:
                await self._upstream.stop()
            self._calls.write_ends()
            if self._may_have_changed():
                await self._announce(self._latest())

    def _latest(self) -> _Pending | None:
        return next(reversed(self._pending.values()), None)

    def _cause_of(self, message: JSONRPCRequest | JSONRPCNotification) -> _Pending | None:
        """Over HTTP a message travels with the answer to a request, and stdio says which one only for progress."""
        if message.method == "notifications/progress":
            token = (message.params or {}).get("progressToken")
            for pending in self._pending.values():
                with suppress(KeyError, TypeError):
                    if (pending.request.params or {})["_meta"]["progressToken"] == token:
                        return pending
        return self._latest()

    async def _to_client(self, message: JSONRPCMessage, cause: _Pending | None = None) -> None:
        metadata = ServerMessageMetadata(related_request_id=cause.request.id) if cause else None
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            await self._client.send(SessionMessage(message, metadata))


def _success_in(response: JSONRPCResponse | JSONRPCError) -> JsonObject | None:
    """After a cancellation, an error may only say that the tool was stopped part of the way."""
    return response.result if isinstance(response, JSONRPCResponse) and not response.result.get("isError") else None


def _failure(request: JSONRPCRequest, cause: str, for_the_model: str) -> JSONRPCMessage:
    if request.method == "tools/call":
        return JSONRPCResponse(jsonrpc="2.0", id=request.id, result=tool_error(for_the_model))
    return error_response(request.id, types.INTERNAL_ERROR, cause)
