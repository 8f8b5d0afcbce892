"""Messages as lines on a pair of pipes.

The SDK's own stdio transports hold a line of any length, and leave a request with a broken answer waiting for ever.
"""

import asyncio
import json
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio.abc import ObjectStream
from mcp.shared.message import SessionMessage
from mcp.types import INVALID_REQUEST, PARSE_ERROR, jsonrpc_message_adapter
from pydantic import ValidationError

from tracekit.read.io.limits import megabytes
from tracekit.servers.mcp.messages import MAX_MESSAGE_BYTES, Handler, Log, error_response

_EDGE_BYTES = 1000
# A broken line cannot be parsed, but the SDKs write a message's id at its start or at its end.
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[ !#-\[\]-~]*")\s*'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_AT_START = re.compile(rb"\A\s*\{\s*(?:" + _VERSION + rb",\s*)?" + _ID + rb"[,}]")
_ID_AT_END = re.compile(_VERSION + rb",\s*" + _ID + rb"\}\s*\Z")
_MESSAGE_START = re.compile(rb'\s*\{\s*"(jsonrpc|id|method|params|result|error)"')
_KIND = re.compile(rb'"(method|result|error)"\s*:')


class LineStream(ObjectStream[SessionMessage]):
    """A broken request is answered here. A broken response comes out as an error response."""

    def __init__(
        self, reader: asyncio.StreamReader, write: Callable[[bytes], None], log: Log, *, of_client: bool
    ) -> None:
        self._reader, self._write, self._log, self._of_client = reader, write, log, of_client

    async def send(self, item: SessionMessage) -> None:
        self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def receive(self) -> SessionMessage:
        while True:
            line, is_whole = await self._line()
            if not line:
                raise anyio.EndOfStream
            if line.isspace():
                continue
            cause = f"it is larger than {megabytes(MAX_MESSAGE_BYTES)}"
            if is_whole:
                try:
                    return SessionMessage(jsonrpc_message_adapter.validate_json(line))
                except ValidationError as error:
                    first = error.errors()[0]
                    cause = first["msg"] if first["type"] == "json_invalid" else "it is not one JSON-RPC message"
            if response := await self._reject(line, is_whole, cause):
                return response

    async def _line(self) -> tuple[bytes, bool]:
        """Of a line that is too long, only the two ends."""
        kept = b""
        while True:
            try:
                last = await self._reader.readuntil()
            except asyncio.IncompleteReadError as error:
                last = error.partial
            except asyncio.LimitOverrunError as error:
                kept += await self._reader.readexactly(error.consumed)
                kept = kept[:_EDGE_BYTES] + kept[-_EDGE_BYTES:]
                continue
            return kept + last, not kept

    async def _reject(self, line: bytes, is_whole: bool, cause: str) -> SessionMessage | None:
        cause = f"cannot read a message from the {'client' if self._of_client else 'upstream server'}: {cause}"
        self._log([f"{cause}; it begins with {line[:80].decode(errors='replace').strip()}"])
        if not self._of_client and not _MESSAGE_START.match(line):
            return None  # Some servers print their log to stdout.
        found = _ID_AT_START.search(line) or _ID_AT_END.search(line[-_EDGE_BYTES:])
        request_id = json.loads(found[1]) if found else None
        kind = _KIND.search(line)
        if (kind and kind[1] == b"method") or (self._of_client and not (kind and found)):
            await self.send(SessionMessage(error_response(request_id, INVALID_REQUEST, cause)))
            return None
        return SessionMessage(error_response(request_id, PARSE_ERROR, cause))

    async def send_eof(self) -> None:
        """The pipes belong to whoever opened them."""

    aclose = send_eof


async def serve_stdio(handler: Handler, actor: str | None, log: Log) -> None:
    """Serve until stdin ends, or a signal comes."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
    is_open = True

    def feed(data: bytes) -> None:
        nonlocal is_open
        if is_open := is_open and bool(data):
            reader.feed_data(data)
        else:
            reader.feed_eof()

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                while data := os.read(0, 1 << 20):
                    loop.call_soon_threadsafe(feed, data)
            loop.call_soon_threadsafe(feed, b"")

    def write(data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(sys.stdout.fileno(), rest) :]
        except OSError:  # The client has gone.
            feed(b"")

    # A thread can read a file or a terminal too, which the loop cannot.
    threading.Thread(target=read, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, feed, b"")
    stream = LineStream(reader, write, log, of_client=True)
    await handler(stream, stream, actor)
