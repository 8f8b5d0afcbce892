import sys

import click

from tracekit.cli.options import by_option, format_option
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.cli.usage import Choice


@click.command(cls=SectionedCommand)
@reads_traces
@click.option(
    "--view",
    type=Choice(
        ["states", "transitions", "paths", "failures", "outliers", "runs", "trials", "flaky", "contrast", "errors"]
    ),
    help="The analysis to show. Default: states and transitions; for csv, states.",
)
@by_option
@format_option("text", "json", "csv")
def stats(request: CheckRequest, view: str | None, by: tuple[str, ...], form: str) -> None:
    """Show where time and cost go, and where runs fail.

    \b
    Examples:
      tracekit stats traces/ --level tools
      tracekit stats traces/ --view failures --by model
    """
    results = request.check(cost=True, scores=True, errors=view in ("errors", "contrast"), by=by)
    from tracekit.analyses.metrics import figure_notes
    from tracekit.render.stats import stats_output
    from tracekit.steps.splits import split_name

    output = stats_output(results, view, split_name(by), form, style_for(sys.stdout))
    note(figure_notes(results))
    print_result(output)
