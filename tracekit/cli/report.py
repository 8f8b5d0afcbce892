import shlex
from pathlib import Path

import click

from tracekit.cli.options import by_option, content_option, output_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_bytes
from tracekit.saving import write_whole


@click.command(cls=SectionedCommand)
@reads_traces
@output_option("The HTML file to write.", required=True)
@by_option
@content_option
@click.option("--open", "opens", is_flag=True, help="Open the page in the browser.")
def report(request: CheckRequest, output: str | None, by: tuple[str, ...], content: bool, opens: bool) -> None:
    """Write a report as one HTML page that opens offline.

    It has the verdict, a diagram, the findings, the analyses and timelines.

    \b
    Example:
      tracekit report traces/ --rules agent-loop -o report.html
    """
    if opens and output is None:
        raise click.UsageError("--open needs a file to open; name one: -o report.html")
    refuse_overwrites(request, [output])
    results = request.check(cost=True, scores=True, errors=True, story=True, content=content, by=by)
    from tracekit.render.report.page import report_html
    from tracekit.steps.splits import split_name

    note(results.reading_notes)
    rules = (shlex.join(["--rules", each]) for each in request.rules)
    page = report_html(results, content, split_name(by), " ".join(["tracekit show", request.as_typed(), *rules]))
    if output is None:
        print_bytes(page.encode(errors="backslashreplace"))
    else:
        write_whole(output, page)
        if opens:
            _open(Path(output))


def _open(page: Path) -> None:
    import webbrowser

    if not webbrowser.open(page.resolve().as_uri()):
        note([f"no browser could be started; open {page} yourself, or name a browser in the variable BROWSER"])
