"""What every connection shares, and the answers that tracekit gives itself."""

from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, Protocol

from mcp.shared.message import SessionMessage
from mcp.types import ErrorData, JSONRPCError, RequestId

MAX_MESSAGE_BYTES = 64 << 20
HANDSHAKE_FIRST = "a run needs a connection; begin with `initialize`, as in MCP up to 2025-11-25"

JsonObject = dict[str, Any]
Log = Callable[[list[str]], None]
Reader = AsyncIterable[SessionMessage | Exception]


class Writer(Protocol):
    async def send(self, item: SessionMessage, /) -> None: ...


Handler = Callable[[Any, Any, str | None], Awaitable[None]]
"""Serves one connection until it closes. It gets the SDK's read and write streams, and the actor."""


def error_response(request_id: RequestId | None, code: int, cause: str) -> JSONRPCError:
    return JSONRPCError(jsonrpc="2.0", id=request_id, error=ErrorData(code=code, message=cause))


def tool_error(text: str) -> JsonObject:
    """Clients show this to the model, which they need not do with an error of the protocol."""
    return {"content": [{"type": "text", "text": text}], "isError": True}
