import sys
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from tracekit.cli.options import baseline_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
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


outputs_option = click.option(
    "--format",
    "outputs",
    multiple=True,
    metavar="FORMAT[=FILE]",
    callback=_outputs,
    help=f"{', '.join(FORMATS)}. Repeat it for several; only one can go to stdout. Default: text.",
)


def write_outputs(results: "Results", outputs: Outputs) -> None:
    """Write the verdict in every format that was asked for."""
    note(results.notes)
    results.require_enough_runs()
    for path, form in outputs.items():
        if path is not None:
            write_whole(path, lint_output(results, form, Style()) + "\n")
    print_result(lint_output(results, outputs[None], style_for(sys.stdout)), commands=outputs[None] == "github")


@click.command(cls=SectionedCommand)
@reads_traces
@outputs_option
@baseline_option
@click.option(
    "--write-baseline",
    metavar="FILE",
    type=click.Path(),
    help="Save the current findings as known, for use with --baseline.",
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
    refuse_overwrites(request, [*outputs, write_baseline], baseline)
    machines = request.machines(required=True)
    from tracekit.results.baseline import Baseline

    accepted = Baseline.load(baseline) if baseline else None
    results = request.check(machines=machines, advice=True, tokens=False, moves=False)
    if write_baseline:
        results.require_enough_runs()
        accepted = Baseline.of(results.findings)
        write_whole(write_baseline, accepted.text())
        note([f"wrote {count(len(accepted.kinds), 'kind')} of finding to {write_baseline}"])
    results = replace(results, baseline=accepted, with_coverage=coverage)
    write_outputs(results, outputs)
    sys.exit(0 if results.passed else 1)
