"""A process as any notation draws it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tracekit.model import Place
from tracekit.rules.document import Problems
from tracekit.rules.graphs import search
from tracekit.wording import clipped, listing

Kind = Literal["state", "choice", "fork", "join", "start", "end", "history"]
ROOT = ""
START, END = "\nstart", "\nend"
MAX_DEPTH = 50


class Edge(NamedTuple):
    target: str
    place: Place
    on: str | None = None
    instant: bool = False
    """It may be taken on arrival, so that a trace never shows its source."""
    on_error: bool = False


@dataclass
class Vertex:
    """A state or a piece of notation. A state with children is a composite."""

    place: Place
    parent: str | None
    kind: Kind = "state"
    label: str = ""
    parallel: bool = False
    edges: list[Edge] = field(default_factory=list)
    handles: set[str] = field(default_factory=set)
    """Events that never reach the composite around it."""
    other_names: list[str] = field(default_factory=list)
    """For a parallel state, other names that a step inside it may have."""


class Graph:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.name = ""
        self.vertices = {ROOT: Vertex(place, None)}
        self.labels_are_names = False
        self.groups: dict[str, tuple[str, list[str]]] = {}
        """The vertices that stand for a group: its key in a rule file, and its members."""
        self.anywhere: str | None = None
        """The vertex that stands for `"*"`."""
        self.recoveries: dict[str, list[str]] = {}
        """Moves that are legal only after a failure."""
        self.sinks_are_final = True
        """Whether, with no ending drawn, a state with no move is one."""
        self.ignore: list[str] = []
        self.checks: dict[str, str] = {}
        self.problems = Problems()
        self._notes: dict[str, tuple[Place, dict[str, None]]] = {}

    def add(self, key: str, place: Place, parent: str = ROOT) -> Vertex:
        return self.vertices.setdefault(key, Vertex(place, parent))

    def mention(self, key: str, place: Place, parent: str) -> str:
        """A vertex belongs to the first composite that names it, even if an arrow outside named it before."""
        vertex = self.add(key, place, parent)
        if vertex.parent == ROOT and key not in self.lineage(parent):
            vertex.parent = parent
        return key

    def terminal(self, kind: Literal["start", "end"], place: Place, parent: str = ROOT) -> str:
        """The key of a composite's start or end. No notation has a newline in an id."""
        key = f"{parent}\n{kind}"
        self.add(key, place, parent).kind = kind
        return key

    def link(self, source: str, edge: Edge) -> None:
        self.vertices[source].edges.append(edge)

    def start_at(self, key: str, place: Place, parent: str = ROOT) -> None:
        self.link(self.terminal("start", place, parent), Edge(key, place))

    def end_at(self, key: str, place: Place) -> None:
        self.link(key, Edge(self.terminal("end", place), place))

    def arrivals(self) -> Counter[str]:
        return Counter(edge.target for vertex in self.vertices.values() for edge in vertex.edges)

    def lineage(self, key: str) -> list[str]:
        """The vertex and the composites around it, from the inside out."""
        line = [key]
        while (parent := self.vertices[line[-1]].parent) is not None:
            line.append(parent)
        return line

    def note(self, place: Place, what: str, subject: str) -> None:
        """Record something that is not checked. All subjects of one kind share a note."""
        self._notes.setdefault(what, (place, {}))[1][clipped(subject, 40)] = None

    @property
    def notes(self) -> list[str]:
        return [f"{place}: {what}: {listing(names, most=5)}" for what, (place, names) in self._notes.items()]


def reach(starts: Iterable[str], onward: Callable[[str], Iterable[str]]) -> dict[str, int]:
    """All that can be reached from the starts, themselves included, with its distance."""
    found: dict[str, int] = {}
    for key, before in search(starts, onward).items():
        found[key] = 0 if before is None else found[before] + 1
    return found
