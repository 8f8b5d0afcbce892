"""Mermaid's `stateDiagram`."""

import re
from typing import cast

from tracekit.model import Place
from tracekit.rulefiles.importers.graph import MAX_DEPTH, ROOT, Edge, Graph, Kind
from tracekit.rulefiles.importers.mermaid_text import CAPTIONS, ONLY_AFTER_FAILURE, STYLING, DiagramLine, label
from tracekit.wording import clipped

_ID = r'(\[\*\]|(?:(?!-->)[^\s:;{}"<>])++)(?::::[\w-]+?(?=-->|[^\w-]|$))?'
_MOVE = re.compile(rf"{_ID}\s*-->\s*{_ID}\s*(?::(.*)|;)?")
_STATE = re.compile(rf'state\s+(?:"([^"]*)"\s+as\s+)?{_ID}\s*(?:<<(choice|fork|join)>>|:(.*))?\s*(\{{)?;?')
_DESCRIBED = re.compile(rf"{_ID}\s*(?::(.*)|;)?")
_NOTE = re.compile(r'note\s+(?:(?:left|right)\s+of\s+([^\s:]+)\s*(:)?|")', re.IGNORECASE)


def draw(graph: Graph, lines: list[DiagramLine]) -> None:
    enclosing = [ROOT]
    latest = ROOT
    open_note: Place | None = None
    for line, place in lines:
        text = re.sub(r'\s+%%[^"]*$', "", line)
        if open_note:
            open_note = None if text.lower().endswith("end note") else open_note
        elif not text or STYLING.match(text):
            continue
        elif found := _NOTE.match(text):
            graph.note(place, "notes are not checked", f"at {found[1]}" if found[1] else f"line {place.line}")
            open_note = place if found[1] and not found[2] else None
        elif text == "}" and len(enclosing) > 1:
            enclosing.pop()
        elif text == "{" and latest != ROOT:
            enclosing.append(latest)
        elif re.fullmatch("--+", text) and len(enclosing) > 1:
            enclosing[-1] = _next_region(graph, enclosing[-1], place)
        elif found := _MOVE.fullmatch(text):
            inside = enclosing[-1]
            source = graph.terminal("start", place, inside) if found[1] == "[*]" else found[1]
            target = graph.terminal("end", place, inside) if found[2] == "[*]" else found[2]
            for key in (source, target):
                if "\n" not in key:
                    _mention(graph, key, place, inside)
            caption = label(found[3] or "")
            if caption == ONLY_AFTER_FAILURE and "[*]" not in found.groups():
                graph.recoveries.setdefault(source, []).append(target)
                continue
            graph.link(source, Edge(target, place))
            if caption:
                graph.note(place, CAPTIONS, caption)
        elif found := _STATE.fullmatch(text):
            latest = _mention(graph, found[2], place, enclosing[-1])
            vertex = graph.vertices[latest]
            vertex.label = label(found[1] or found[4] or "") or vertex.label
            vertex.kind = cast("Kind", found[3] or vertex.kind)
            enclosing += [latest] if found[5] else []
        elif found := _DESCRIBED.fullmatch(text):
            vertex = graph.vertices[_mention(graph, found[1], place, enclosing[-1])]
            vertex.label = vertex.label or label(found[2] or "")
        else:
            fix = 'write a move as `a --> b : caption`, and a name with spaces as `state "two words" as a`'
            graph.problems.add(place, f"cannot read `{clipped(text)}` in a state diagram; {fix}")
        if len(enclosing) > MAX_DEPTH:
            graph.problems.add(place, f"states nest more than {MAX_DEPTH} deep; draw them flatter")
            return
    if open_note:
        graph.problems.add(open_note, "this note never ends; add `end note`")
    for key in enclosing[1:]:
        graph.problems.add(graph.vertices[key].place, f"`{key.splitlines()[0]}` is never closed; add `}}`")


def _mention(graph: Graph, key: str, place: Place, parent: str) -> str:
    # A composite whose start is drawn has its place already.
    return key if f"{key}\nstart" in graph.vertices else graph.mention(key, place, parent)


def _next_region(graph: Graph, current: str, place: Place) -> str:
    """Open a region after `--`. The first time, what was drawn so far becomes a region too."""
    composite = current.partition("\n")[0]
    if composite == current:
        graph.vertices[composite].parallel = True
        drawn = [vertex for vertex in graph.vertices.values() if vertex.parent == composite]
        for vertex in drawn:
            vertex.parent = f"{composite}\nregion"
        if drawn:
            graph.add(f"{composite}\nregion", place, composite)
    region = f"{composite}\nregion {place.line}"
    graph.add(region, place, composite)
    graph.terminal("start", place, region)  # An empty region is not a state.
    return region
