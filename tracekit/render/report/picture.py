"""The diagram as part of a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from tracekit.render.diagram import build, dot
from tracekit.render.report.timelines import LONGEST_NAME
from tracekit.results.results import Results


@dataclass(frozen=True)
class Picture:
    svg: Markup
    filters: Mapping[str, Sequence[str]]
    """What a click on the SVG group with this id asks for."""


def picture_of(results: Results) -> Picture:
    diagram = build.of_runs(results)
    svg = dot.picture(diagram, "svg").decode()
    names = {state.name for state in diagram.states}
    filters = {state.id: ["state", state.name[:LONGEST_NAME]] for state in diagram.states}
    for move in diagram.moves:
        # The start, the end and a group are no step of a run.
        if move.source in names and move.target in names:
            filters[move.id] = ["move", move.source[:LONGEST_NAME], move.target[:LONGEST_NAME]]
    # Graphviz has escaped the labels. Its XML prologue has no place inside HTML.
    return Picture(Markup(svg[svg.index("<svg") :]), filters)
