"""OTLP over HTTP, ports that take gRPC too, and the signals that stop a receiver."""

import asyncio
import gzip
import io
import logging
import signal
import socket
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf.wrappers_pb2 import StringValue

from tracekit.errors import TracekitError
from tracekit.servers.access import AccessPolicy, RequestError
from tracekit.servers.otlp.grpc_server import grpc_protocol
from tracekit.servers.otlp.intake import MAX_BODY_BYTES, TOO_LARGE, Intake
from tracekit.servers.otlp.messages import SIGNALS, from_json, from_protobuf
from tracekit.wording import listing

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_PATHS = {f"/v1/{signal}": signal for signal in SIGNALS}
_ERROR_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="tracekit"'}, 503: {"Retry-After": "1"}}
_HTTP2_PREFACE, _TLS_HELLO = b"PRI * HTTP/2.0", b"\x16\x03"
_SILENT = logging.Logger(__name__, logging.CRITICAL)  # aiohttp logs a traceback for each request that is not HTTP.


class _ByFirstBytes(asyncio.Protocol):
    """Hands a connection to HTTP or to gRPC. Some SDKs choose their protocol whatever the variables say."""

    def __init__(self, http: Callable[[], asyncio.Protocol], grpc: Callable[[], asyncio.Protocol], intake: Intake):
        self._http, self._grpc, self._intake, self._head = http, grpc, intake, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._head += data
        if self._head.startswith(_TLS_HELLO):
            self._intake.refuse(RequestError(400, "the sender uses TLS; begin its endpoint with http://"), None)
            self._transport.close()
        elif not _HTTP2_PREFACE.startswith(self._head):
            protocol = self._grpc() if self._head.startswith(_HTTP2_PREFACE) else self._http()
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._head)


class Receiver:
    def __init__(self, intake: Intake, access: AccessPolicy, page: Callable[[], str] | None = None) -> None:
        self._intake, self._access, self._page = intake, access, page
        self._page_lock = asyncio.Lock()

    @asynccontextmanager
    async def listening(self, *listeners: socket.socket) -> AsyncIterator[None]:
        http = web.Server(self._respond, auto_decompress=False, access_log=None, logger=_SILENT)
        runner, loop = web.ServerRunner(http, shutdown_timeout=5), asyncio.get_running_loop()
        await runner.setup()
        async with grpc_protocol(self._intake, self._access) as grpc:
            protocol = partial(_ByFirstBytes, http, grpc, self._intake)
            servers = [await loop.create_server(protocol, sock=listener, backlog=128) for listener in listeners]
            try:
                yield
            finally:
                for server in servers:
                    server.close()
                await runner.cleanup()

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        signal = _PATHS.get(request.path)
        try:
            self._access.check(request.headers)
            if signal and request.method == "POST":
                return await self._export(request, signal)
            if self._page and request.path == "/" and request.method in ("GET", "HEAD"):
                return await self._report(self._page)
            raise RequestError(405 if signal else 404, f"nothing is here; POST to {listing(_PATHS, 'or')}")
        except RequestError as refusal:
            if request.method == "POST":
                self._intake.refuse(refusal, signal)
            return _status(refusal, request.content_type)

    async def _export(self, request: web.BaseRequest, signal: str) -> web.Response:
        form, encoding = request.content_type, request.headers.get("Content-Encoding", "").lower()
        if form not in (_JSON, _PROTOBUF):
            raise RequestError(415, f"the Content-Type is neither {_PROTOBUF} nor {_JSON}; export by OTLP over HTTP")
        if encoding not in ("", "identity", "gzip", "deflate"):
            raise RequestError(415, "the Content-Encoding is not known; use gzip, deflate or none")
        body, read = await _body(request), from_json if form == _JSON else from_protobuf
        await asyncio.to_thread(lambda: self._intake.save(read(_decompressed(body, encoding), signal), signal))
        return web.Response(body=b"{}" if form == _JSON else b"", content_type=form)

    async def _report(self, page: Callable[[], str]) -> web.Response:
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
        async with self._page_lock:
            try:
                text, form = await asyncio.to_thread(page), "text/html"
            except TracekitError as error:
                text, form = f"No report yet: {error}\n", "text/plain"
        return web.Response(body=text.encode(errors="replace"), content_type=form, charset="utf-8", headers=headers)


async def _body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise RequestError(413, TOO_LARGE)
    held = bytearray()
    try:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for piece in request.content.iter_any():
            held += piece
            if len(held) > MAX_BODY_BYTES:
                raise RequestError(413, TOO_LARGE)
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise RequestError(400, "the body was cut off; let the exporter finish before the program ends") from None
    return bytes(held)


def _decompressed(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            stream = zlib.decompressobj()
            body = stream.decompress(body, MAX_BODY_BYTES + 1)
            if len(body) <= MAX_BODY_BYTES and (stream.unused_data or not stream.eof):
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise RequestError(400, f"the body is not whole {encoding} data; check the Content-Encoding") from None
    if len(body) > MAX_BODY_BYTES:
        raise RequestError(413, TOO_LARGE)
    return body


def _status(refusal: RequestError, form: str) -> web.Response:
    """A google.rpc.Status, in the request's own encoding."""
    if form == _PROTOBUF:
        # Its message is field 2. A StringValue is the same bytes but for the tag, and saves a dependency.
        body = b"\x12" + StringValue(value=str(refusal)).SerializeToString()[1:]
    else:
        body, form = msgspec.json.encode({"message": str(refusal)}), _JSON
    return web.Response(status=refusal.status, body=body, content_type=form, headers=_ERROR_HEADERS.get(refusal.status))


@contextmanager
def handling_stop_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """While this lasts, `handle` is called in the event loop with each signal's number."""
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, a hang-up is meant to change nothing.
    numbers = [each for each in numbers if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.getsignal(each) for each in numbers}
    try:
        for each in numbers:
            try:
                loop.add_signal_handler(each, handle, int(each))
            except NotImplementedError:  # Windows
                signal.signal(each, lambda number, _: loop.call_soon_threadsafe(handle, number))
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
