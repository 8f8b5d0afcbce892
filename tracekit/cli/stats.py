import sys

import click

from tracekit.cli.reading import Reading, format_option, reads_traces
from tracekit.cli.terminal import note, paint_for, say


@click.command()
@reads_traces
@format_option("text", "json")
def stats(reading: Reading, form: str) -> None:
    """Show time, retries, tokens and cost for each state and move.

    \b
    Example:
      tracekit stats traces/ --level tools
    """
    results = reading.check(cost=True)
    from tracekit.batch import metrics
    from tracekit.render.json_output import document
    from tracekit.render.stats_text import stats_text

    layer = results.main
    between = metrics.time_between_steps(layer)
    states, moves = metrics.state_figures(layer, between), metrics.move_figures(layer)
    summary = metrics.totals(layer, states, between)
    note(results.reading_notes)
    say(
        document(summary=summary, states=states, transitions=moves)
        if form == "json"
        else stats_text(summary, states, moves, paint_for(sys.stdout))
    )
