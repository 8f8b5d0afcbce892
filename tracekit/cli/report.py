import click

from tracekit.cli.options import by_option, content_option, output_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.terminal import note, print_bytes
from tracekit.saving import write_whole


@click.command()
@reads_traces
@output_option("The HTML file to write.", required=True)
@by_option
@content_option
def report(request: CheckRequest, output: str | None, by: tuple[str, ...], content: bool) -> None:
    """Write one HTML page that opens offline.

    It has the verdict, a diagram, the findings, the analyses and timelines.

    \b
    Example:
      tracekit report traces/ --rules agent-loop -o report.html
    """
    refuse_overwrites(request, [output])
    results = request.check(cost=True, scores=True, errors=True, content=content, by=by)
    from tracekit.render.report.page import report_html
    from tracekit.steps.splits import split_name

    note(results.reading_notes)
    page = report_html(results, content, split_name(by))
    if output is None:
        print_bytes(page.encode(errors="backslashreplace"))
    else:
        write_whole(output, page)
