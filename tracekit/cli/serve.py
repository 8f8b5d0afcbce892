import functools
import os
import sys

import click

from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import TracekitError


def _seconds(context: click.Context, option: click.Parameter, text: str) -> float:
    from tracekit.rules.shapes import nanoseconds_in

    try:
        seconds = nanoseconds_in(text) / 1e9
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise click.BadParameter(f"`{text}` is no length of time; write it as 30s or 5m")
    return seconds


@click.command(cls=SectionedCommand)
@functools.partial(reads_traces, stored=False)
@click.option("--out", required=True, metavar="DIR", type=click.Path(), help="Save the received traces in this folder.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="The address to listen on. Default: 127.0.0.1. To allow other machines, set TRACEKIT_TOKEN too.",
)
@click.option(
    "--port", default=4318, metavar="PORT", type=click.IntRange(0, 65535), help="The port to listen on. Default: 4318."
)
@click.option(
    "--grpc-port",
    metavar="PORT",
    type=click.IntRange(0, 65535),
    help="A second port. Both ports accept HTTP and gRPC. Default: 4317, if it is free and --port is 4318.",
)
@click.option(
    "--quiet-after",
    default="5m",
    metavar="TIME",
    callback=_seconds,
    help="Check an unfinished run once nothing has arrived for it for this long. Default: 5m.",
)
def serve(request: CheckRequest, out: str, host: str, port: int, grpc_port: int | None, quiet_after: float) -> None:
    """Receive OpenTelemetry traces, and lint each run as it ends.

    It accepts OTLP over HTTP and gRPC, and serves the HTML report at /. Ctrl-C lints the remaining runs, and exits.

    \b
    Example:
      tracekit serve --rules loan.yaml --out traces/
    """
    from tracekit.servers.access import TOKEN, AccessPolicy, require_server

    require_server()
    machines, style = request.machines(required=True), style_for(sys.stdout)
    from tracekit.servers.otlp.service import serve_until_stopped

    access = AccessPolicy(host, port, os.environ.get(TOKEN))
    counts, losses = serve_until_stopped(
        access,
        grpc_port,
        out,
        machines,
        quiet_after,
        lambda findings: print_result("\n".join(each.text(style) for each in findings)),
        note,
    )
    print_result(counts.text(style))
    if losses and not counts.errors:
        raise TracekitError(*losses)
    sys.exit(1 if counts.errors else 0)
