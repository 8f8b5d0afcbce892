"""Streamable HTTP: checks each request, and gives each session to the handler as a connection."""

import asyncio
import os
import signal
import socket
from functools import partial

import anyio
import uvicorn
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, StreamableHTTPServerTransport
from mcp.server.transport_security import RequestBodyLimitMiddleware
from mcp.types import INVALID_REQUEST, JSONRPCRequest
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tracekit.errors import TracekitError
from tracekit.servers.access import AccessPolicy, RequestError
from tracekit.servers.mcp.messages import HANDSHAKE_FIRST, MAX_MESSAGE_BYTES, Handler, Log, error_response

PATH = "/mcp"
_IDLE_SECONDS = 30 * 60
_MAX_SESSIONS = 200


class _Sessions:
    """The SDK's manager takes only a `Server`, which a relay is not."""

    def __init__(self, handler: Handler, access: AccessPolicy, tasks: TaskGroup, log: Log) -> None:
        self._handler, self._access, self._tasks, self._log = handler, access, tasks, log
        self.open: dict[tuple[str | None, str], StreamableHTTPServerTransport] = {}
        """By actor and id, so that a session's id is of no use to another actor."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            self._access.check(headers)
            if scope["path"].rstrip("/") != PATH:
                raise RequestError(404, f"there is nothing here; MCP is at {PATH}")
            actor, session = self._access.actor_of(headers), headers.get(MCP_SESSION_ID_HEADER)
            if session is None:
                if len(self.open) >= _MAX_SESSIONS:
                    raise RequestError(503, f"{_MAX_SESSIONS} sessions are open; close one, or try again later")
                await RequestBodyLimitMiddleware(partial(self._begin, actor), MAX_MESSAGE_BYTES)(scope, receive, send)
            elif transport := self.open.get((actor, session)):
                await RequestBodyLimitMiddleware(transport.handle_request, MAX_MESSAGE_BYTES)(scope, receive, send)
            else:
                raise RequestError(404, "this session has ended, or is not yours; connect again")
        except RequestError as error:
            body = error_response(None, INVALID_REQUEST, str(error)).model_dump_json(exclude_unset=True)
            await Response(body, error.status, media_type="application/json")(scope, receive, send)

    async def _begin(self, actor: str | None, scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()
        if not _is_initialize(body):  # Nothing is started for any other request.
            raise RequestError(400, HANDSHAKE_FIRST)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        transport = await self._tasks.start(self._serve, actor)

        async def send_or_close(message: Message) -> None:
            await send(message)
            if message.get("status", 200) >= 400:
                await transport.terminate()

        await transport.handle_request(scope, receive_again, send_or_close)

    async def _serve(self, actor: str | None, task_status: TaskStatus[StreamableHTTPServerTransport]) -> None:
        session = os.urandom(16).hex()
        self.open[actor, session] = transport = StreamableHTTPServerTransport(session, idle_timeout=_IDLE_SECONDS)
        try:
            async with transport.connect() as (reader, writer):
                task_status.started(transport)
                with transport.idle_scope or anyio.CancelScope():
                    try:
                        await self._handler(reader, writer, actor)
                    except Exception as error:  # The other sessions go on.
                        cause = error if isinstance(error, TracekitError) else repr(error)
                        self._log([f"a session has failed: {cause}"])
        finally:
            del self.open[actor, session]
            with anyio.CancelScope(shield=True):
                await transport.terminate()


def _is_initialize(body: bytes) -> bool:
    try:
        return JSONRPCRequest.model_validate_json(body).method == "initialize"
    except ValidationError:
        return False


async def serve_http(handler: Handler, access: AccessPolicy, log: Log) -> None:
    """Serve until a signal comes."""
    with access.open() as listener:
        # asyncio does not know this socket for TCP. Without this, each answer would wait for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with anyio.create_task_group() as tasks:
            sessions = _Sessions(handler, access, tasks, log)
            config = uvicorn.Config(
                sessions, lifespan="off", ws="none", log_level="critical", access_log=False, timeout_graceful_shutdown=1
            )
            server = uvicorn.Server(config)
            for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again when it has stopped.
                asyncio.get_running_loop().add_signal_handler(number, setattr, server, "should_exit", True)
            log([f"serving MCP at {access.url(listener)}{PATH}"])
            await server.serve([listener])
            for transport in list(sessions.open.values()):
                await transport.terminate()
