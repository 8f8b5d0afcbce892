"""OTLP over HTTP, and the signals that stop a receiver."""

import asyncio
import gzip
import io
import logging
import signal
import socket
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf.wrappers_pb2 import StringValue

from tracekit.errors import TracekitError
from tracekit.read.io.limits import MAX_RECORD_BYTES, megabytes
from tracekit.servers.otlp.access import AccessPolicy, RequestError
from tracekit.servers.otlp.messages import SIGNALS, from_json, from_protobuf
from tracekit.servers.otlp.store import Note, Store
from tracekit.wording import count, listing

MAX_BODY_BYTES = 64 << 20
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_TOO_LARGE = f"the body is larger than {megabytes(MAX_BODY_BYTES)}; send smaller batches"
_PATHS = {f"/v1/{signal}": signal for signal in SIGNALS}
_ERROR_HEADERS = {401: {"WWW-Authenticate": 'Basic realm="tracekit"'}, 503: {"Retry-After": "1"}}
_MAX_CAUSES = 50
_SILENT = logging.Logger(__name__, logging.CRITICAL)  # aiohttp logs a traceback for each request that is not HTTP.


class Receiver:
    def __init__(self, store: Store, access: AccessPolicy, note: Note, page: Callable[[], str] | None = None) -> None:
        self._store, self._access, self._note, self._page = store, access, note, page
        self._page_lock = asyncio.Lock()
        self.received = Counter[str]()
        self.refused = Counter[str]()
        """The requests with spans or logs that were not stored, by cause."""

    @asynccontextmanager
    async def listening(self, listener: socket.socket) -> AsyncIterator[None]:
        server = web.Server(self._respond, auto_decompress=False, access_log=None, logger=_SILENT)
        runner = web.ServerRunner(server, shutdown_timeout=5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            await runner.cleanup()

    def summary_lines(self) -> list[str]:
        stored = [count(self.received[signal], SIGNALS[signal]) for signal in ("traces", "logs")]
        lines = [f"received {listing(stored, 'and')}"]
        if metrics := self.received["metrics"]:
            lines.append(f"skipped {count(metrics, 'metric')}, which no rule reads")
        return lines + [f"refused {count(number, 'request')}: {cause}" for cause, number in self.refused.items()]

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
            if request.method == "POST" and signal != "metrics":
                self._count(str(refusal))
            return _status(refusal, request.content_type)

    def _count(self, cause: str) -> None:
        if cause not in self.refused and len(self.refused) >= _MAX_CAUSES:
            cause = "other causes"
        if cause not in self.refused:
            self._note([f"refused a request: {cause}"])
        self.refused[cause] += 1

    async def _export(self, request: web.BaseRequest, signal: str) -> web.Response:
        form, encoding = request.content_type, request.headers.get("Content-Encoding", "").lower()
        if form not in (_JSON, _PROTOBUF):
            raise RequestError(415, f"the Content-Type is neither {_PROTOBUF} nor {_JSON}; export by OTLP over HTTP")
        if encoding not in ("", "identity", "gzip", "deflate"):
            raise RequestError(415, "the Content-Encoding is not known; use gzip, deflate or none")
        records = await asyncio.to_thread(self._save, await _body(request), encoding, form, signal)
        self.received[signal] += records
        return web.Response(body=b"{}" if form == _JSON else b"", content_type=form)

    def _save(self, body: bytes, encoding: str, form: str, signal: str) -> int:
        try:
            message = (from_json if form == _JSON else from_protobuf)(_decompressed(body, encoding), signal)
            if len(message.data) > MAX_RECORD_BYTES:
                raise RequestError(413, _TOO_LARGE)
            if message.records and signal != "metrics":
                self._store.append(message.data)
        except OSError as error:
            fix = "free some space, or start again with another --out"
            raise RequestError(503, f"cannot write the spans: {error.strerror}; {fix}") from None
        return message.records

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
        raise RequestError(413, _TOO_LARGE)
    held = bytearray()
    try:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async for piece in request.content.iter_any():
            held += piece
            if len(held) > MAX_BODY_BYTES:
                raise RequestError(413, _TOO_LARGE)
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
        raise RequestError(413, _TOO_LARGE)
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
