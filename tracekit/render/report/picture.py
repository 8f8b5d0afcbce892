"""The diagram at each level of detail, and the filters behind its marks."""

from dataclasses import replace
from typing import TypedDict

from tracekit.render.diagram import dot
from tracekit.render.diagram.build import RunGraph
from tracekit.render.diagram.detail import Detail, fault_words
from tracekit.render.diagram.model import DiagramModel, DiagramMove, DiagramState, FaultCount
from tracekit.render.report.filters import LONGEST_NAME
from tracekit.results.results import Results
from tracekit.wording import count, visible

_LABELS: dict[Detail, str] = {"main": "Main paths", "more": "More", "all": "Everything"}
_Filters = dict[str, str]


class _Mark(TypedDict):
    """A `DiagramMark` of diagram.js."""

    about: str
    filters: _Filters
    faults: list[tuple[str, _Filters]]


def picture(results: Results) -> dict[str, object]:
    """`levels`, each a `DiagramLevel` of diagram.js, and the key of the one to `start` at."""
    graph = RunGraph(results)
    drawn: dict[Detail, DiagramModel] = {}
    for detail in reversed(_LABELS):
        diagram = graph.at(detail)
        # A level that leaves out nothing more is not offered.
        if all(_size(diagram) != _size(fuller) for fuller in drawn.values()):
            drawn[detail] = diagram
    levels = [_level(detail, drawn[detail]) for detail in reversed(drawn)]
    return {"levels": levels, "start": levels[0 if graph.is_tangle else -1]["key"]}


def _size(diagram: DiagramModel) -> tuple[int, int]:
    return len(diagram.states), len(diagram.moves)


def _level(detail: Detail, diagram: DiagramModel) -> dict[str, object]:
    # The page has the heading and the notes, where they stay readable at any zoom.
    svg = dot.picture(replace(diagram, title="", notes=()), "svg").decode()
    notes = [*(diagram.notes or ["every state and move is drawn"]), *dot.legend(diagram)]
    marks = {state.id: _state_mark(state) for state in diagram.states if state.runs}
    marks |= {move.id: _move_mark(move) for move in diagram.moves if move.runs}
    return {
        "key": detail,
        "label": _LABELS[detail],
        "note": " ".join(f"{note[0].upper()}{note[1:]}." for note in notes),
        # Graphviz has escaped the labels. Its XML prologue has no place inside HTML.
        "svg": svg[svg.index("<svg") :],
        "marks": marks,
    }


def _state_mark(state: DiagramState) -> _Mark:
    name = state.name[:LONGEST_NAME]

    def filters(fault: FaultCount) -> _Filters:
        if fault.kind == "ending":
            return {"from": name, "to": "", "outcome": fault.name}
        return {"state": name} | ({"failed": "1"} if fault.kind == "error" else {"rule": fault.name})

    about = [f"{name}: {count(state.visits, 'visit')} in {count(state.runs, 'run')}", state.time]
    return {
        "about": ", ".join(filter(None, about)),
        "filters": {"state": name},
        "faults": [(visible(fault_words(fault)), filters(fault)) for fault in state.faults],
    }


def _move_mark(move: DiagramMove) -> _Mark:
    source, target = ((name or "")[:LONGEST_NAME] for name in (move.source, move.target))
    filters = {"from": source, "to": target} | ({"outcome": "succeeded"} if move.target is None else {})
    made = f"{count(move.count or 0, 'time')} in {count(move.runs, 'run')}"
    return {
        "about": f"{source or 'start'} \N{RIGHTWARDS ARROW} {target or 'end'}: {made}",
        "filters": filters,
        "faults": [(fault_words(fault), filters | {"illegal": "1"}) for fault in move.faults],
    }
