import sys
from functools import partial

import click
from msgspec.structs import replace

from tracekit.cli.options import format_option
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result, style_for


@click.command(cls=SectionedCommand)
@partial(reads_traces, takes_rules=False)
@format_option("text", "json")
def scan(request: CheckRequest, form: str) -> None:
    """Start here: find what is wrong in traces, with no rules.

    It runs the `recommended` checks, and shows the most common errors, where time and money go, and how failed runs
    differ from the others. The exit status is the same as for `tracekit lint`.

    \b
    Example:
      tracekit scan traces/
    """
    from tracekit.rulefiles.locate import bundled

    # By its path, since a file in this folder may have the same name.
    request = replace(request, rules=(str(bundled()["recommended"]),))
    results = request.check(cost=True, scores=True, errors=True, dialects=True)
    from tracekit.analyses.metrics import figure_notes
    from tracekit.render.scan import scan_json, scan_text

    output = scan_json(results) if form == "json" else scan_text(results, request.as_typed(), style_for(sys.stdout))
    note(figure_notes(results))
    print_result(output)
    sys.exit(0 if results.passed else 1)
