"""The commands that give a verdict on runs."""

import functools
import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import CheckRequest, baseline_option, reads_traces
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import TracekitError
from tracekit.render.lint import FORMATS, lint_output
from tracekit.render.style import Style
from tracekit.saving import write_whole
from tracekit.wording import count, suggestion

if TYPE_CHECKING:
    from tracekit.results.results import Results

Outputs = dict[str | None, str]
"""The format for each file, and under None for stdout."""


def _outputs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Outputs:
    outputs: Outputs = {}
    for form, equals, path in (each.partition("=") for each in given):
        if form not in FORMATS:
            raise click.BadParameter(f"unknown format `{form}`; {suggestion(form, FORMATS)}")
        if equals and not path:
            raise click.BadParameter(f"`{form}=` names no file; write it as {form}=FILE")
        if (target := path if path not in ("", "-") else None) in outputs:
            raise click.BadParameter(f"two formats would go to {target or 'stdout'}; give each its own, as {form}=FILE")
        outputs[target] = form
    return outputs | {None: outputs.get(None, "text")}


_outputs_option = click.option(
    "--format",
    "outputs",
    multiple=True,
    metavar="FORMAT[=FILE]",
    callback=_outputs,
    help=f"{', '.join(FORMATS)}. Give it several times, with a file for all but one. Default: text.",
)


def _write_outputs(results: "Results", outputs: Outputs) -> None:
    note(results.notes)
    results.require_enough_runs()
    for path, form in outputs.items():
        if path is not None:
            write_whole(path, lint_output(results, form, Style()) + "\n")
    print_result(lint_output(results, outputs[None], style_for(sys.stdout)), commands=outputs[None] == "github")


@click.command()
@reads_traces
@_outputs_option
@baseline_option
@click.option(
    "--write-baseline", metavar="FILE", type=click.Path(), help="Accept today's kinds of finding, and save them."
)
@click.option("--coverage", is_flag=True, help="List the declared states and moves that no run took.")
def lint(
    request: CheckRequest, outputs: Outputs, baseline: str | None, write_baseline: str | None, coverage: bool
) -> None:
    """Find the runs that break the rules.

    TRACES are files, folders or patterns, or - for stdin.

    \b
    Examples:
      tracekit lint traces/ --rules loan.yaml
      tracekit lint traces/ --baseline baseline.json --format junit=junit.xml
    """
    if baseline and write_baseline:
        raise TracekitError("--write-baseline accepts all of today's findings; leave out --baseline")
    machines = request.machines(required=True)
    from tracekit.results.baseline import Baseline

    accepted = Baseline.load(baseline) if baseline else None
    results = request.check(machines=machines)
    if write_baseline:
        results.require_enough_runs()
        accepted = Baseline.of(results.findings)
        write_whole(write_baseline, accepted.text())
        note([f"wrote {count(len(accepted.kinds), 'kind')} of finding to {write_baseline}"])
    results = replace(results, baseline=accepted, with_coverage=coverage)
    _write_outputs(results, outputs)
    sys.exit(0 if results.passed else 1)


@click.command(context_settings={"allow_interspersed_args": False})
@functools.partial(reads_traces, stored=False)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@_outputs_option
@baseline_option
@click.option("--out", metavar="DIR", type=click.Path(), help="Keep what arrives in this folder.")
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
    from tracekit.servers.otlp.access import require_server

    require_server()
    machines = request.machines(required=True)
    from tracekit.results.baseline import Baseline
    from tracekit.servers.otlp.command import recorded

    accepted = Baseline.load(baseline) if baseline else None
    with recorded(command, out, note) as (file, gaps):
        results = replace(replace(request, traces=(file,)).check(machines=machines), baseline=accepted, gaps=gaps)
        _write_outputs(results, outputs)
    sys.exit(0 if results.passed else 1)


def _seconds(context: click.Context, option: click.Parameter, text: str) -> float:
    from tracekit.rules.shapes import nanoseconds_in

    try:
        seconds = nanoseconds_in(text) / 1e9
    except ValueError:
        seconds = 0
    if seconds <= 0:
        raise click.BadParameter(f"`{text}` is no length of time; write it as 30s or 5m")
    return seconds


@click.command()
@functools.partial(reads_traces, stored=False)
@click.option("--out", required=True, metavar="DIR", type=click.Path(), help="The folder that keeps what arrives.")
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1. Beyond loopback, set TRACEKIT_TOKEN."
)
@click.option("--port", default=4318, metavar="PORT", type=click.IntRange(0, 65535), help="Default: 4318.")
@click.option(
    "--quiet-after",
    default="5m",
    metavar="TIME",
    callback=_seconds,
    help="A run that has not ended is judged after this much silence. Default: 5m.",
)
def serve(request: CheckRequest, out: str, host: str, port: int, quiet_after: float) -> None:
    """Receive OTLP over HTTP, keep it, and lint each run as it ends.

    The report is served at /. Ctrl-C lints what is left, and exits.

    \b
    Example:
      tracekit serve --rules loan.yaml --out traces/
    """
    from tracekit.servers.otlp.access import TOKEN, AccessPolicy, require_server

    require_server()
    machines, style = request.machines(required=True), style_for(sys.stdout)
    from tracekit.servers.otlp.service import serve_until_stopped

    access = AccessPolicy(host, port, os.environ.get(TOKEN))
    counts = serve_until_stopped(
        access,
        out,
        machines,
        quiet_after,
        lambda findings: print_result("\n".join(each.text(style) for each in findings)),
        note,
    )
    print_result(counts.text(style))
    sys.exit(1 if counts.errors else 0)
