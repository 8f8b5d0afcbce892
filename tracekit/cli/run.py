import functools
import sys

import click
from msgspec.structs import replace

from tracekit.cli.lint import Outputs, outputs_option, write_outputs
from tracekit.cli.options import baseline_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note


@click.command(cls=SectionedCommand, context_settings={"allow_interspersed_args": False})
@functools.partial(reads_traces, stored=False)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@outputs_option
@baseline_option
@click.option("--out", metavar="DIR", type=click.Path(), help="Save the received traces in this folder.")
def run(
    request: CheckRequest, command: tuple[str, ...], outputs: Outputs, baseline: str | None, out: str | None
) -> None:
    """Run a command, receive its OpenTelemetry traces, and lint them.

    The command's output goes to stderr. If it fails or sends no run, the exit status is 2.

    \b
    Examples:
      tracekit run --rules loan.yaml -- python agent.py
      tracekit run --format junit=junit.xml --out traces/ -- npm test
    """
    from tracekit.servers.access import require_server

    require_server()
    refuse_overwrites(request, outputs, baseline)
    machines = request.machines(required=True)
    from tracekit.results.baseline import Baseline
    from tracekit.servers.otlp.command import recorded

    accepted = Baseline.load(baseline) if baseline else None
    with recorded(command, out, note) as (file, gaps):
        checked = replace(request, traces=(file,)).check(machines=machines, advice=True)
        results = replace(checked, baseline=accepted, gaps=gaps)
        write_outputs(results, outputs)
    sys.exit(0 if results.passed else 1)
