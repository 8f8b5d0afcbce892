"""A diagram as DOT, and as the pictures that Graphviz makes of it."""

import html
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import graphviz

from tracekit.render.diagram.model import ANY, END, START, DiagramModel, DiagramMove, DiagramState, Mark
from tracekit.rulefiles.importers.mermaid_text import ANY_STATE, GROUP_WORDS
from tracekit.wording import clipped, visible

_FONT = "Helvetica,Arial,sans-serif"
_BLACK, _GREY, _PALE_GREY, _RED, _AMBER, _GREEN = "#1f2937", "#566173", "#a3abb8", "#c62828", "#b45309", "#2e7d32"
_STATES: dict[Mark, dict[str, str]] = {
    "final": {"fillcolor": "#e8f5e9", "color": _GREEN, "peripheries": "2"},
    "failure": {"fillcolor": "#fdecea", "color": "#8d4b47", "style": "filled,diagonals"},
    "untaken": {"fillcolor": "white", "color": _PALE_GREY, "fontcolor": _GREY, "style": "rounded,filled,dashed"},
    "findings": {"color": _AMBER, "penwidth": "2"},
    "unknown": {"fillcolor": "#fff7e6", "color": _AMBER, "shape": "note", "style": "filled"},
    "new": {"color": _GREEN, "penwidth": "2"},
    "vanished": {"color": _AMBER, "style": "rounded,filled,dashed"},
}
_MOVES: dict[Mark, dict[str, str]] = {
    "rare": {"color": "#8793a5a0", "penwidth": "0.7", "arrowsize": "0.5", "label": "", "constraint": "false"},
    "recovery": {"arrowhead": "empty"},
    "untaken": {"color": _PALE_GREY, "style": "dashed"},
    "unknown": {"color": _AMBER, "fontcolor": _AMBER, "style": "dotted", "penwidth": "1.5"},
    "findings": {"color": _AMBER, "fontcolor": _AMBER, "penwidth": "2.2", "arrowhead": "vee"},
    "illegal": {"color": _RED, "fontcolor": _RED, "penwidth": "2.2", "arrowhead": "vee"},
    "new": {"color": _GREEN, "fontcolor": _GREEN, "penwidth": "2.2"},
    "vanished": {"color": _AMBER, "fontcolor": _AMBER, "style": "dashed"},
}
_DOT = {"label": "", "shape": "circle", "width": "0.16", "height": "0.16", "fillcolor": _BLACK, "color": _BLACK}
_TERMINALS = {
    START: _DOT,
    END: _DOT | {"shape": "doublecircle"},
    ANY: {"label": ANY_STATE, "shape": "ellipse", "fillcolor": "white", "fontcolor": _GREY, "color": _PALE_GREY},
}
_BOX = {"style": "rounded,filled", "fillcolor": "#f8fafc", "color": _PALE_GREY, "fontsize": "11", "labeljust": "l"}
_LINE_LENGTH = 36
_LINE = re.compile(rf".{{1,{_LINE_LENGTH}}}")
# Long names make a picture wide, so they are broken after a word.
_SHORT_LINE = re.compile(rf".{{1,20}}$|.{{7,19}}[_ .:/-]|{_LINE.pattern}")
_MANY_MOVES = 130
_WIDE_FAN_OUT = 10
_STAGGERED_ROWS = 4


def source(diagram: DiagramModel) -> str:
    graph = graphviz.Digraph(
        graph_attr={"fontname": _FONT, "fontcolor": _GREY, "pad": "0.25", "nodesep": "0.4", "ranksep": "0.35"},
        node_attr={"fontname": _FONT, "fontsize": "13", "fontcolor": _BLACK, "shape": "box", "margin": "0.18,0.08"},
        edge_attr={"fontname": _FONT, "fontsize": "11", "fontcolor": _GREY, "color": _GREY, "arrowsize": "0.7"},
    )
    graph.attr("node", style="rounded,filled", fillcolor="#eef3fb", color="#5b7bab")
    heading = [f"<b>{_text(diagram.title)} </b>", *(_small(note) for note in [*diagram.notes, *legend(diagram)])]
    label = _lines([*heading, " "]) if diagram.title else ""
    graph.attr(label=label, labelloc="t", fontsize="13", compound="true")
    if _is_dense(diagram):
        # The search for the best layout, and for curves, takes minutes on a dense graph.
        graph.attr(nslimit="1", nslimit1="1", mclimit="0.2", splines="line")
    if diagram.compact:
        graph.attr(nodesep="0.16", ranksep="0.16")
        graph.attr("node", fontsize="14", margin="0.1,0.05")
        graph.attr("edge", fontsize="12")
    elif max(Counter(move.tail for move in diagram.moves).values(), default=0) > _WIDE_FAN_OUT:
        # Many states side by side are too wide to read, so they are stacked.
        graph.attr(rankdir="LR", nodesep="0.15", ranksep="0.6")
    _draw(graph, diagram, "")
    return str(graph.source)


def legend(diagram: DiagramModel) -> list[str]:
    """What the styles of arrows mean that have no label."""
    meanings = {"untaken": "dashed: declared, not taken", "rare": "thin lines: rarer moves"}
    return [words for mark, words in meanings.items() if any(mark in move.marks for move in diagram.moves)]


def _is_dense(diagram: DiagramModel) -> bool:
    return sum("rare" not in move.marks for move in diagram.moves) > _MANY_MOVES


def picture(diagram: DiagramModel, form: Literal["svg", "png", "pdf"]) -> bytes:
    import pygraphviz

    graph = pygraphviz.AGraph(string=source(diagram))
    if form == "png":
        # Sharp on a dense screen, and no larger than a viewer can open.
        graph.graph_attr.update(dpi="144", size="40,40")
    with _quiet_stderr():
        drawn = _render(graph, form)
    # A browser would show these as tips, and they hold only our ids.
    return re.sub(rb"<title>[^<]*</title>\n?", b"", drawn) if form == "svg" else drawn


def _render(graph: Any, form: str) -> bytes:
    """Rare moves are added as straight lines after the layout, which they would make slow and tangled."""
    rare = [(*edge, edge.name, dict(edge.attr)) for edge in graph.edges() if edge.name]
    if not rare:
        return bytes(graph.draw(format=form, prog="dot"))
    for tail, head, key, _ in rare:
        graph.remove_edge(tail, head, key)
    graph.layout("dot")
    for tail, head, key, style in rare:
        graph.add_edge(tail, head, key, **style)
    graph.graph_attr.update(splines="line", outputorder="edgesfirst")
    return bytes(graph.draw(format=form, prog="nop2"))


@contextmanager
def _quiet_stderr() -> Iterator[None]:
    """The Fontconfig inside the wheel writes warnings about a newer system's settings to file descriptor 2."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _draw(graph: Any, diagram: DiagramModel, prefix: str) -> None:
    for each in diagram.terminals:
        graph.node(prefix + each, id=prefix + each, **_TERMINALS[each])
    anchors = _fill(graph, diagram, None, prefix)
    # An arrow is as thick as the figure on its label.
    traffic = {move.id: (move.runs if diagram.compact else move.count) or 0 for move in diagram.moves}
    busiest = max(traffic.values(), default=0)
    dense = _is_dense(diagram)
    lowered = _lowered(diagram) if diagram.compact else {}
    for move in diagram.moves:
        style = _move_style(move, traffic[move.id], busiest) | _identity("move", move, prefix)
        style |= {"minlen": str(lowered[move.id])} if move.id in lowered else {}
        style |= {"key": move.id} if "rare" in move.marks else {}  # `_render` finds them by it.
        if dense and "label" in style:
            style["xlabel"] = style.pop("label")  # Placed after the layout, which halves the ranks.
        if move.tail != move.head:
            sides = {"ltail": move.tail, "lhead": move.head}
            style |= {side: f"cluster_{prefix}{end}" for side, end in sides.items() if end in anchors}
            style |= {"minlen": "2"} if move.head in anchors else {}
        graph.edge(*(prefix + anchors.get(end, end) for end in (move.tail, move.head)), **style)
    for state, inner in diagram.nested:
        within = f"{prefix}{state.id}_"
        with graph.subgraph(name=f"cluster_{within}") as box:
            box.attr(label=_lines([_text(f"inside {state.name}"), *map(_small, inner.notes)]), **_BOX)
            _draw(box, inner, within)
        for first in [*inner.terminals, *(each.id for each in inner.states)][:1]:
            link = {"style": "dotted", "arrowhead": "none", "minlen": "2", "lhead": f"cluster_{within}"}
            graph.edge(prefix + state.id, within + first, **link)


def _lowered(diagram: DiagramModel) -> dict[str, int]:
    """How many rows down each move to a dead end goes. Side by side, they would make the picture too wide to read."""
    between = [move for move in diagram.moves if move.tail != move.head and "rare" not in move.marks]
    left = {move.tail for move in between}
    siblings: Counter[str] = Counter()
    rows = {}
    for move in between:
        if move.head not in left:
            rows[move.id] = 1 + siblings[move.tail] % _STAGGERED_ROWS
            siblings[move.tail] += 1
    return rows


def _fill(graph: Any, diagram: DiagramModel, group: str | None, prefix: str) -> dict[str, str]:
    """Draw what is in a group. DOT has no arrow to a box, so this returns a state inside each to aim at."""
    anchors: dict[str, str] = {}
    for state in diagram.states:
        if state.group == group:
            style = {key: value for mark in state.marks for key, value in _STATES.get(mark, {}).items()}
            graph.node(
                prefix + state.id, _state_label(state, diagram.compact), **style, **_identity("state", state, prefix)
            )
    for box in diagram.boxes:
        if box.group == group:
            with graph.subgraph(name=f"cluster_{prefix}{box.id}") as inner:
                inner.attr(label=_lines([_text(box.name + GROUP_WORDS[box.kind])]), **_BOX)
                inside = _fill(inner, diagram, box.name, prefix)
            members = [state.id for state in diagram.states if state.group == box.name] or list(inside.values())
            anchors |= inside | {box.id: members[len(members) // 2]}
    return anchors


def _identity(kind: str, item: DiagramState | DiagramMove, prefix: str) -> dict[str, str]:
    """The SVG id and class, which the report uses. Parts of a nested machine get a class of their own."""
    return {"id": prefix + item.id, "class": " ".join(["nested" if prefix else kind, *item.marks])}


def _move_style(move: DiagramMove, traffic: int, busiest: int) -> dict[str, str]:
    share = traffic / (busiest or 1)
    # The busiest path is the thickest and the straightest.
    style = {"penwidth": f"{1 + 1.6 * math.sqrt(share) * (busiest > 1):.1f}", "weight": str(1 + round(9 * share))}
    if move.captions:
        style["label"] = _lines([f"  {_text(caption)} " for caption in move.captions])
    return style | {key: value for mark in move.marks for key, value in _MOVES.get(mark, {}).items()}


def _state_label(state: DiagramState, compact: bool) -> str:
    name = clipped(visible(state.name), 8 * _LINE_LENGTH) or " "
    lines = [_text(line) for line in (_SHORT_LINE if compact else _LINE).findall(name)]
    captions = (
        _small(each, _AMBER if each.startswith("!") else _GREY, 12 if compact else 10) for each in state.captions
    )
    return _lines([*lines, *captions])


def _small(text: str, colour: str = _GREY, size: int = 10) -> str:
    return f'<font point-size="{size}" color="{colour}">{_text(text)}</font>'


def _lines(lines: list[str]) -> str:
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'


def _text(text: str) -> str:
    # Graphviz expands \N and its like even here.
    return html.escape(visible(text)).replace("\\", "\\\\")
