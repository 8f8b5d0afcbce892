import sys

import click

from tracekit.cli.reading import Reading, format_option, reads_traces
from tracekit.cli.terminal import note, paint_for, say
from tracekit.errors import TracekitError


@click.command()
@reads_traces
@click.option("--id", "run_id", metavar="RUN", help="Only this run. The beginning of its id will do.")
@click.option("--oneline", is_flag=True, help="One line for each run.")
@format_option("text", "json")
def show(reading: Reading, run_id: str | None, oneline: bool, form: str) -> None:
    """Show what each run did, step by step.

    \b
    Example:
      tracekit show traces/ --rules loan --id 9f2c41
    """
    results = reading.check(cost=True)
    import polars as pl

    from tracekit.api.runs import Runs
    from tracekit.batch.tables import step_table
    from tracekit.render.json_output import show_json
    from tracekit.render.timeline import one_lines

    loaded = Runs(results)
    try:
        runs = loaded.runs if run_id is None else loaded.runs.filter(pl.col("run") == loaded[run_id].id)
    except KeyError as error:
        raise TracekitError(error.args[0]) from None
    note(results.reading_notes)
    steps = step_table(results, runs["run"])
    if form == "json":
        say(show_json(runs, steps))
    elif oneline:
        say(one_lines(runs, steps, results.main.rules, paint_for(sys.stdout)))
    else:
        say("\n\n".join(loaded[run].timeline() for run in runs["run"]))
