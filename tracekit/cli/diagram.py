import functools
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import id_option, min_share_option, output_option
from tracekit.cli.overwrites import refuse_overwrites
from tracekit.cli.request import CheckRequest, reads_traces
from tracekit.cli.sections import SectionedCommand
from tracekit.cli.terminal import note, print_result
from tracekit.cli.usage import Choice
from tracekit.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.render.diagram.detail import Detail
    from tracekit.render.diagram.model import DiagramModel


def _diagram_model(
    request: CheckRequest, run_id: str | None, min_share: float | None, detail: "Detail | None"
) -> "DiagramModel":
    from tracekit.render.diagram import build

    if detail is not None and (run_id is not None or min_share is not None):
        raise TracekitError("--detail, --id and --min-share each choose what is drawn; give --detail alone")
    if request.traces:
        results = request.check()
        note(results.reading_notes)
        if run_id is None and min_share is None:
            return build.readable(results, detail, "--detail all")
        return build.of_runs(results, run=run_id, min_share=min_share or 0.0)
    if run_id is not None or min_share or detail:
        raise TracekitError("--detail, --id and --min-share choose among runs; name the traces too")
    first, *others = request.machines()
    if first.is_blank:
        raise TracekitError("nothing to draw; name traces, or rules with --rules, or both")
    note([*first.notes, *(f"only the first rules are drawn, not {other.name}" for other in others)])
    return build.of_rules(first)


@click.command(cls=SectionedCommand)
@functools.partial(reads_traces, required=False)
@output_option("A .svg, .png, .pdf, .dot or .mmd file. Default: Mermaid on stdout.")
@id_option
@min_share_option(None, "Leave out legal moves that a smaller share of runs took, such as 5% or 0.05.")
@click.option(
    "--detail",
    type=Choice(["main", "more", "all"]),
    help="How many of the rarer moves to draw. Violations are always drawn. Default: all, or main if too dense.",
)
def diagram(
    request: CheckRequest, output: str | None, run_id: str | None, min_share: float | None, detail: "Detail | None"
) -> None:
    """Draw the rules, the runs, or both in one diagram.

    \b
    Example:
      tracekit diagram traces/ --rules agent-loop -o runs.svg
    """
    from tracekit.api.diagram import Diagram, form_of

    if output is not None:
        form_of(output)
        refuse_overwrites(request, [output])
    drawn = Diagram(_diagram_model(request, run_id, min_share, detail))
    note(drawn.notes)
    if output is None:
        print_result(drawn.mermaid().rstrip())
    else:
        drawn.save(output)
