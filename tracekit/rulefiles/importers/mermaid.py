"""A Mermaid diagram, alone or as the first of a Markdown page that draws a process."""

import re
from collections.abc import Iterator

from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.rulefiles.importers import HEADER, MARKDOWN, flowchart, state_diagram
from tracekit.rulefiles.importers.graph import ROOT, Graph
from tracekit.rulefiles.importers.mermaid_text import ANY_ID, ANY_STATE, GROUP_WORDS, MACHINE_WORDS, DiagramLine
from tracekit.rulefiles.importers.table import document
from tracekit.rules.document import Node

_FENCE = re.compile(r"(`{3,}|~{3,})\s*\{?([^`\s}]*)[^`]*")
_DIRECTIVES = re.compile(r"%%\{.*?\}%%|^[ \t]*accDescr\s*\{.*?\}", re.DOTALL | re.MULTILINE)


def is_diagram(text: str) -> bool:
    lines = _statements(text, "", 1)[1]
    return bool(lines and re.match(HEADER, lines[0].text))


def read(text: str, file: str) -> tuple[Node, list[str]]:
    blocks = _blocks(text) if file.lower().endswith(MARKDOWN) else [(text, 1)]
    diagrams = [_statements(block, file, line) for block, line in blocks if is_diagram(block)]
    if not diagrams:
        raise TracekitError(
            f"{file}: no Mermaid state diagram or flowchart here; begin one with `stateDiagram-v2` or `flowchart TD`, "
            "in Markdown inside a ```mermaid block"
        )
    title, (first, *lines) = diagrams[0]
    graph = Graph(first.place)
    graph.name = title
    for _, (other, *_) in diagrams[1:]:
        graph.note(other.place, "only the first diagram is checked, not those at", f"line {other.place.line}")
    lines.insert(0, DiagramLine(re.sub(HEADER, "", first.text, count=1).strip(), first.place))
    (state_diagram if first.text.startswith("state") else flowchart).draw(graph, lines)
    _read_boxes(graph)
    composites = {graph.anywhere, *graph.groups, *(vertex.parent for vertex in graph.vertices.values())}
    states = {key: each for key, each in graph.vertices.items() if each.kind == "state" and key not in composites}
    # This is how tracekit draws a table, since a name may hold anything and an id may not.
    graph.labels_are_names = all(re.fullmatch(r"s\d+", key) and each.label for key, each in states.items())
    return document(graph)


def _read_boxes(graph: Graph) -> None:
    """Turn the composites that stand for groups into groups, and set those of nested machines aside."""
    for key, vertex in list(graph.vertices.items()):
        if key in graph.vertices and vertex.label.endswith(MACHINE_WORDS) and _children(graph, key):
            graph.note(vertex.place, "a nested machine is not checked without `machine:`", vertex.label)
            for inner in [each for each in graph.vertices if key in graph.lineage(each)]:
                del graph.vertices[inner]
    for vertex in graph.vertices.values():
        vertex.edges = [edge for edge in vertex.edges if edge.target in graph.vertices]
    for key, vertex in graph.vertices.items():
        for kind, words in GROUP_WORDS.items():
            if vertex.label.endswith(words) and (members := _children(graph, key)):
                vertex.label = vertex.label.removesuffix(words)
                graph.groups[key] = kind, members
    for _, members in graph.groups.values():
        for member in members:
            graph.vertices[member].parent = ROOT
    if ANY_ID in graph.vertices and graph.vertices[ANY_ID].label == ANY_STATE:
        graph.anywhere = ANY_ID


def _children(graph: Graph, key: str) -> list[str]:
    return [each for each, vertex in graph.vertices.items() if vertex.parent == key and vertex.kind == "state"]


def _blocks(text: str) -> Iterator[tuple[str, int]]:
    """Each fenced Mermaid block, with its first line."""
    lines = text.split("\n")
    fence, language, start = "", "", 0
    for number, line in enumerate(lines, 1):
        found = _FENCE.fullmatch(line.strip())
        if found and not fence:
            fence, language, start = found[1], found[2], number
        elif found and found[1].startswith(fence) and not found[2]:
            if language.lower() == "mermaid":
                yield "\n".join(lines[start : number - 1]), start + 1
            fence = ""
    if fence and language.lower() == "mermaid":
        yield "\n".join(lines[start:]), start + 1


def _statements(text: str, file: str, first: int) -> tuple[str, list[DiagramLine]]:
    """The title, and the lines that are neither front matter nor comments."""
    text = _DIRECTIVES.sub(lambda found: "\n" * found[0].count("\n"), text)
    numbered = [DiagramLine(line.strip(), Place(file, number)) for number, line in enumerate(text.split("\n"), first)]
    lines = [line for line in numbered if line.text and not line.text.startswith("%%")]
    rulers = [index for index, line in enumerate(lines) if line.text == "---"]
    if len(rulers) < 2 or rulers[0]:
        return "", lines
    titles = [line.text.removeprefix("title:") for line in lines[: rulers[1]] if line.text.startswith("title:")]
    return "".join(titles[:1]).strip(" \"'"), lines[rulers[1] + 1 :]
