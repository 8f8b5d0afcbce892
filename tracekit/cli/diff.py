import sys
from functools import partial
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from tracekit.cli.options import format_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result, style_for
from tracekit.errors import TracekitError
from tracekit.wording import count

if TYPE_CHECKING:
    from tracekit.analyses.changes import Changes
    from tracekit.results.results import Results
    from tracekit.rules.machine import Machine


def _compare_sides(request: CheckRequest) -> tuple["Changes", list[str]]:
    """What changed, and the notes on both sides."""
    if len(request.traces) != 2:
        fix = "give each as one file, folder or pattern in quotes, as in: tracekit diff 'old/*.jsonl' new/"
        raise TracekitError(f"diff takes OLD and NEW, and got {count(len(request.traces), 'argument')}; {fix}")
    if request.traces == ("-", "-"):
        raise TracekitError("OLD and NEW are both stdin, which can be read only once; save one of them to a file")
    from tracekit.analyses.changes import compare
    from tracekit.analyses.side_counts import count_side
    from tracekit.execute.compare import both_sides

    def check(traces: str, machines: list["Machine"]) -> "Results":
        return replace(request, traces=(traces,)).check(machines=machines, cost=True)

    old, new = both_sides(check, request.traces[0], request.traces[1], request.machines())
    notes = [f"{name}: {each}" for name, side in (("OLD", old), ("NEW", new)) for each in side.reading_notes]
    return compare(count_side(old), count_side(new)), notes


class _DiffCommand(SectionedCommand):
    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "OLD", "NEW"]


@click.command(cls=_DiffCommand)
@partial(reads_traces, required=False)
@format_option("text", "markdown", "json")
@click.option("-o", "--output", metavar="FILE", help="Also draw the changes: a .svg, .png, .pdf, .dot or .mmd file.")
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit with 1 if NEW is worse, and with 2 if the runs are not enough to tell.",
)
def diff(request: CheckRequest, form: str, output: str | None, fail_on_regression: bool) -> None:
    """Show what changed between two sets of runs.

    It separates real changes from random variation. OLD and NEW are each a file, a folder or a pattern in quotes.

    \b
    Example:
      tracekit diff before/ after/ --rules loan --fail-on-regression -o changes.svg
    """
    from tracekit.api.diagram import Diagram, form_of

    if output is not None:
        form_of(output)
        refuse_overwrites(request, [output])
    changes, notes = _compare_sides(request)
    from tracekit.render.diagram.compared import of_changes
    from tracekit.render.diff import diff_json, diff_markdown, diff_text

    note(notes)
    if form == "text":
        print_result(diff_text(changes, style_for(sys.stdout)))
    else:
        print_result(diff_json(changes, notes) if form == "json" else diff_markdown(changes, notes))
    if output is not None:
        Diagram(of_changes(changes)).save(output)
    if fail_on_regression and changes.regressions:
        sys.exit(1)
    if fail_on_regression and changes.doubts:
        raise TracekitError(*changes.doubts)
