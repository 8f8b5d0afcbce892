import sys

import click

from tracekit.cli.reading import Reading, format_option, reads_traces
from tracekit.cli.terminal import note, paint_for, say


@click.command()
@reads_traces
@format_option("text", "json")
def lint(reading: Reading, form: str) -> None:
    """Find the runs that break the rules.

    TRACES are files, folders or patterns, or - for stdin.

    \b
    Example:
      tracekit lint traces/ --rules loan.yaml
    """
    results = reading.check(needs_rules=True)
    from tracekit.render.json_output import lint_json
    from tracekit.render.lint_text import lint_text

    note(results.notes)
    say(lint_json(results) if form == "json" else lint_text(results, paint_for(sys.stdout)))
    sys.exit(0 if results.errors.is_empty() else 1)
