import sys

import click

from tracekit.cli.reading import Reading, format_option, reads_traces
from tracekit.cli.terminal import note, paint_for, say


@click.command()
@reads_traces
@click.option(
    "--view",
    type=click.Choice(["states", "transitions", "paths", "failures", "outliers"]),
    help="One analysis. Default: states and transitions; for csv, states.",
)
@click.option("--by", metavar="FIELD", help="Split the runs by a field, or by outcome, hour, day, week or month.")
@format_option("text", "json", "csv")
def stats(reading: Reading, view: str | None, by: str | None, form: str) -> None:
    """Show where time and cost go, which paths runs take, and where they fail.

    \b
    Examples:
      tracekit stats traces/ --level tools
      tracekit stats traces/ --view failures --by model
    """
    results = reading.check(cost=True, by=by)
    from tracekit.render.stats import stats_output

    output = stats_output(results, view, by, form, paint_for(sys.stdout))
    note(results.reading_notes)
    say(output)
