"""Mermaid's `flowchart`, also called `graph`."""

import re

from tracekit.model import Place
from tracekit.rulefiles.importers import langgraph
from tracekit.rulefiles.importers.graph import END, MAX_DEPTH, ROOT, Edge, Graph
from tracekit.rulefiles.importers.mermaid_text import CAPTIONS, STYLING, DiagramLine, label
from tracekit.wording import clipped

_ID = re.compile(r"\s*((?:[\w\\?!#$*+']|[-./:](?=[\w\\])(?<!::))+)")
_CLASS = re.compile(r":::\w+(?:-\w+)*")
_BRACKETS = ("((( )))", "(( ))", "([ ])", "[[ ]]", "[( )]", "{{ }}", "[/ /]", "[/ \\]", "[\\ \\]", "[\\ /]")
_SHAPES = [
    (opening, re.compile(rf' ?{re.escape(opening)}(\s*+"[^"]*"\s*+|[^"\]]*?){re.escape(closing)}'))
    for opening, closing in map(str.split, (*_BRACKETS, "[ ]", "( )", "{ }", "> ]"))
]
_PROPERTIES = re.compile(r'@\{((?:"[^"]*"|[^"}])*)\}')
_PROPERTY = re.compile(r"""(\w+)\s*:\s*(?:'([^']*)'|("[^"]*"|[^,]+))""")
_HEAD = r"(?:>|[ox](?![\w]))"
_ARROW = re.compile(
    rf"\s*(?:\w+@)?(?P<back>[<ox])?(?:(?P<plain>-{{2,}}[>ox]|={{2,}}[>ox]|-{{3,}}|={{3,}}|-?\.+-{_HEAD}?|~{{3,}})"
    rf'|(?:--|==|-\.)(?P<inline>\s*"[^"]*"\s*|.+?)(?P<tail>-{{2,}}[>ox]|={{2,}}[>ox]|-{{3,}}|={{3,}}|\.+-{_HEAD}?))'
    r'(?:\s*\|(?P<piped>"[^"]*"|[^|]*)\|)?'
)
_TOKEN = re.compile(r'%%|@\{|(?<![-=.])(?:--|==|-\.) |-*\.+-+>?|[-=]{2,}>?|-\.|["|\[\](){}]')
_PROPERTIES_END, _ARROW_END = "[}]", r"[-=.]{2,}>?"
_CLOSERS = {'"': '"', "|": r"\|", "[": r"\]", "(": r"\)", "{": r"\}", "@{": _PROPERTIES_END}
_CLOSERS |= dict.fromkeys(("-- ", "== ", "-. "), _ARROW_END)
_GOES_ON = re.compile(r"<?(?:--|==|-\.|~~~)|[&|]")
_UNFINISHED = re.compile(r"(?:[-=]>|---|===|\.-|--[ox]|[&|])$")
_AND = re.compile(r"\s*&")
_STOP = re.compile(r"\s*(?:;\s*|%%.*|$)")
_SUBGRAPH = re.compile(r"subgraph\s+([^\[;]+)(?:\[.*\])?\s*")
_DIAMONDS = ("{", "diamond", "diam", "decision", "question")
_ROUND = ("([", "((", "(((", "stadium", "terminal", "pill", "circle", "circ", "dbl-circ")


def draw(graph: Graph, lines: list[DiagramLine]) -> None:
    chart = _Flowchart(graph)
    for text, place in _joined(lines):
        while text:
            rest = chart.statement(text, place)
            if rest is None:
                fix = 'write a move as `a --> b`, and put a label with brackets in quotes, as in `a["f(x)"]`'
                graph.problems.add(place, f"cannot read `{clipped(text)}` in a flowchart; {fix}")
            text = rest or ""
        if len(chart.enclosing) > MAX_DEPTH:
            graph.problems.add(place, f"subgraphs nest more than {MAX_DEPTH} deep; draw them flatter")
            return
    for key in chart.enclosing[1:]:
        graph.problems.add(graph.vertices[key].place, f"subgraph `{key}` is never closed; add `end`")
    if "__start__" in graph.vertices:
        langgraph.interpret(graph, chart.dotted)
    else:
        chart.mark_notation()


def _joined(lines: list[DiagramLine]) -> list[DiagramLine]:
    """A label, a shape or an arrow may run over several lines."""
    statements: list[tuple[list[str], Place]] = []
    closers: list[str] = []
    for text, place in lines:
        if closers:
            # Properties are YAML, in which a new line does what a comma does.
            statements[-1][0].append(", " + text if closers == [_PROPERTIES_END] else " " + text)
        elif statements and (_GOES_ON.match(text) or _is_unfinished(statements[-1][0][-1])):
            statements[-1][0].append(" " + text)
        else:
            statements.append(([text], place))
        if closers or not STYLING.match(text):
            _follow(text, closers)
    return [DiagramLine("".join(parts), place) for parts, place in statements]


def _is_unfinished(text: str) -> bool:
    return not STYLING.match(text) and "%%" not in text and _UNFINISHED.search(text[-8:]) is not None


def _follow(text: str, closers: list[str]) -> None:
    """Keep `closers` as the patterns that end what is still open."""
    for token in _TOKEN.findall(text + " "):
        if closers and re.fullmatch(closers[-1], token):
            closers.pop()
        elif token == "%%" and not closers:
            return
        elif token in _CLOSERS and (not closers or token == '"'):
            closers.append(_CLOSERS[token])


class _Flowchart:
    def __init__(self, graph: Graph) -> None:
        self.enclosing = [ROOT]
        self.dotted: set[tuple[str, str]] = set()
        self._graph = graph
        self._shapes: dict[str, str] = {}

    def statement(self, text: str, place: Place) -> str | None:
        """Draw the first statement of the text. Returns the rest, or None if it cannot be read."""
        if STYLING.match(text) or re.match(r"\w+@\{[\s,]*(animat|curve)", text):
            rest = re.sub(r'^(?:"[^"]*"|[^;])*;?\s*', "", text)
            return rest if re.search("-->|==>|---|\\.->", rest) and not text.startswith("acc") else ""
        if found := re.match(r"end\s*(?:;\s*|%%.*|$)", text):
            return text[found.end() :] if len(self.enclosing) > 1 and self.enclosing.pop() else None
        if found := _SUBGRAPH.match(text):
            self.enclosing.append(self._graph.mention(label(found[1]), place, self.enclosing[-1]))
            self._graph.terminal("start", place, self.enclosing[-1])  # An empty subgraph is not a state.
            return text[found.end() :].lstrip("; ")
        sources, position = self._nodes(text, 0, place)
        while sources and (arrow := _ARROW.match(text, position)):
            targets, position = self._nodes(text, arrow.end(), place)
            self._link(sources, arrow, targets, place)
            sources = targets
        stop = _STOP.match(text, position)
        return text[stop.end() :] if sources and stop else None

    def mark_notation(self) -> None:
        """Mark the shapes that are no states: diamonds, forks, and the round Start and End."""
        graph = self._graph
        entered = graph.arrivals()
        for key, shape in self._shapes.items():
            vertex = graph.vertices[key]
            words = (vertex.label or key).lower()
            rounded = shape in _ROUND and not re.fullmatch(r"s\d+", key)
            if shape in _DIAMONDS and vertex.edges:
                vertex.kind = "choice"
            elif key not in entered and (shape in ("start", "sm-circ") or (rounded and words in ("start", "begin"))):
                vertex.kind = "choice"
                graph.start_at(key, vertex.place, vertex.parent or ROOT)
            elif not vertex.edges and (shape in ("stop", "fr-circ") or (rounded and words in ("end", "stop"))):
                vertex.kind = "choice"
                graph.end_at(key, vertex.place)
            elif shape in ("fork", "join"):
                vertex.kind = "fork" if len(vertex.edges) > 1 else "join"
            if vertex.kind == "choice":
                graph.ignore += [key, vertex.label or key]  # A trace may log the decision too.
        if END in graph.vertices:
            # A flowchart's other dead ends are endings all the same.
            holders = {vertex.parent for vertex in graph.vertices.values()}
            for key, vertex in graph.vertices.items():
                stuck = not any(graph.vertices[each].edges for each in graph.lineage(key))
                if stuck and vertex.kind == "state" and key not in holders:
                    graph.end_at(key, vertex.place)

    def _link(self, sources: list[str], arrow: re.Match[str], targets: list[str], place: Place) -> None:
        line = arrow["plain"] or arrow["tail"]
        if line.startswith("~"):
            return  # An invisible link only moves things on the page.
        if caption := label(arrow["inline"] or arrow["piped"] or "").strip():
            self._graph.note(place, CAPTIONS, caption)
        for source in sources:
            for target in targets:
                self._graph.link(source, Edge(target, place))
                if arrow["back"]:
                    self._graph.link(target, Edge(source, place))
                if "." in line:
                    self.dotted.add((source, target))

    def _nodes(self, text: str, position: int, place: Place) -> tuple[list[str], int]:
        """The nodes of `a[A] & b`, and where they end. None at all, if one cannot be read."""
        keys = []
        while found := _ID.match(text, position):
            keys.append(self._graph.mention(found[1], place, self.enclosing[-1]))
            position = self._shape(keys[-1], text, found.end())
            if styled := _CLASS.match(text, position):
                position = styled.end()
            if not (more := _AND.match(text, position)):
                return keys, position
            position = more.end()
        return [], position

    def _shape(self, key: str, text: str, position: int) -> int:
        vertex = self._graph.vertices[key]
        if found := _PROPERTIES.match(text, position):
            properties = {name: (quoted or plain).strip() for name, quoted, plain in _PROPERTY.findall(found[1])}
            vertex.label = label(properties.get("label", "")) or vertex.label
            self._shapes[key] = properties.get("shape", "").strip('"')
            return found.end()
        for opening, shape in _SHAPES:
            if found := shape.match(text, position):
                vertex.label, self._shapes[key] = label(found[1]), opening
                return found.end()
        return position
