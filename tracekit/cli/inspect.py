import sys

import click

from tracekit.cli.options import format_option
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import print_result, style_for


@click.command(cls=SectionedCommand)
@reads_traces
@format_option("text", "json")
def inspect(request: CheckRequest, form: str) -> None:
    """Show what is in the traces, and what was skipped.

    Run it first when a result surprises you.

    \b
    Example:
      tracekit inspect traces/monday.jsonl
    """
    from tracekit.render.inspection import inspection, inspection_text
    from tracekit.render.json_output import document
    from tracekit.rulefiles.derived import reading_only

    rules = request.machines()[0]
    found = inspection(request.check(machines=[reading_only(rules)], dialects=True), rules)
    print_result(document(**found) if form == "json" else inspection_text(found, style_for(sys.stdout)))
