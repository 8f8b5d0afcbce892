"""OTLP over gRPC. grpcio cannot take over a connection, so it has a loopback port to which connections are relayed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import partial

import grpc

from tracekit.read.io.limits import megabytes
from tracekit.servers.access import AccessPolicy, RequestError
from tracekit.servers.otlp.intake import MAX_BODY_BYTES, Intake
from tracekit.servers.otlp.messages import from_protobuf

_METHODS = {
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export": "traces",
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export": "logs",
    "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": "metrics",
}
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.UNIMPLEMENTED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    503: grpc.StatusCode.UNAVAILABLE,
}
_OPTIONS = [("grpc.max_receive_message_length", MAX_BODY_BYTES), ("grpc.so_reuseport", 0)]
_NO_MESSAGE = (
    f"a gRPC message was cut off, broken, or larger than {megabytes(MAX_BODY_BYTES)}; "
    "send smaller batches, and let the exporter finish before the program ends"
)
_HOST = "127.0.0.1"


class _Exports(grpc.GenericRpcHandler):  # type: ignore[misc]
    def __init__(self, intake: Intake, access: AccessPolicy) -> None:
        self._intake, self._access = intake, access

    def service(self, call: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        if call.method.startswith("/grpc."):  # Health checks and reflection carry no spans.
            return None
        # As a stream, so that the token is checked before a message is read, and one that grpcio drops is counted.
        return grpc.stream_unary_rpc_method_handler(partial(self._export, _METHODS.get(call.method)))

    def _export(self, signal: str | None, messages: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            self._access.check_sender({key.title(): value for key, value in context.invocation_metadata()})
            if signal is None:
                raise RequestError(404, "the gRPC method is not one of OTLP; use an OTLP exporter")
            saved = False
            with suppress(grpc.RpcError):
                for message in messages:
                    self._intake.save(from_protobuf(message, signal), signal)
                    saved = True
            if not saved:
                raise RequestError(400, _NO_MESSAGE)
        except RequestError as refusal:
            self._intake.refuse(refusal, signal)
            context.abort(_CODES[refusal.status], str(refusal))
        return b""


@asynccontextmanager
async def grpc_protocol(intake: Intake, access: AccessPolicy) -> AsyncIterator[Callable[[], asyncio.Protocol]]:
    """Gives what makes the protocol for one connection."""
    relays: set[asyncio.Task[None]] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            answers, requests = await asyncio.open_connection(_HOST, port)
            await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relays.add(task := asyncio.create_task(relay(reader, writer)))
        task.add_done_callback(relays.discard)

    with ThreadPoolExecutor(32) as threads:
        server = grpc.server(threads, [_Exports(intake, access)], options=_OPTIONS)
        port = server.add_insecure_port(f"{_HOST}:0")
        server.start()
        try:
            yield lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), connected)
        finally:
            await asyncio.to_thread(server.stop(grace=5).wait)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
