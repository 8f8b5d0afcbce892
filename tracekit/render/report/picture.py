"""The diagram, as the page shows it."""

from markupsafe import Markup

from tracekit.render.diagram import build, dot
from tracekit.render.report.listing import LONGEST_NAME
from tracekit.results.results import Results


def picture(results: Results) -> dict[str, object]:
    """The diagram as `svg`, and as `filters` the filter that a click on each of its parts applies."""
    diagram = build.of_runs(results)
    svg = dot.picture(diagram, "svg").decode()
    names = {state.name for state in diagram.states}
    filters = {state.id: ["state", state.name[:LONGEST_NAME]] for state in diagram.states}
    for move in diagram.moves:
        # The start, the end and a group are no step of a run.
        if move.source in names and move.target in names:
            filters[move.id] = ["move", move.source[:LONGEST_NAME], move.target[:LONGEST_NAME]]
    # Graphviz has escaped the labels. Its XML prologue has no place inside HTML.
    return {"svg": Markup(svg[svg.index("<svg") :]), "filters": filters}
