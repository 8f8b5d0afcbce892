import click

from tracekit.cli.reading import Reading, content_option, reads_traces
from tracekit.cli.terminal import note
from tracekit.saving import write_whole


@click.command()
@reads_traces
@click.option("-o", "--output", required=True, metavar="FILE", type=click.Path(), help="The HTML file to write.")
@click.option("--by", metavar="FIELD", help="Split the analyses by a field, such as model or day.")
@content_option
def report(reading: Reading, output: str, by: str | None, content: bool) -> None:
    """Write one HTML page that opens offline: verdict, diagram, findings, analyses and timelines.

    \b
    Example:
      tracekit report traces/ --rules agent-loop -o report.html
    """
    results = reading.check(cost=True, content=content, by=by)
    from tracekit.render.report import report_html

    note(results.reading_notes)
    write_whole(output, report_html(results, content, by))
