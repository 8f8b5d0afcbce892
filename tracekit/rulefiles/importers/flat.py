"""A graph without composites: each is entered at its initial state, and left from any."""

from tracekit.rulefiles.importers.graph import END, ROOT, START, Edge, Graph, reach


class FlatGraph:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.edges: dict[str, list[Edge]] = {}
        self.groups: dict[str, tuple[str, list[str]]] = {}
        """For each group, `any_of` or `all_of` and the members."""
        graph.terminal("end", graph.place)
        self._children: dict[str, list[str]] = {}
        for key, vertex in graph.vertices.items():
            if vertex.parent is not None:
                self._children.setdefault(vertex.parent, []).append(key)
        for key, vertex in graph.vertices.items():
            if key not in self._children and key != START:
                self.edges[key] = self._leaving(key)
            elif vertex.parallel and self._outermost(key) == key:
                self.groups[key] = ("any_of", self._states_in(key))
                self.edges[key] = self._leaving(key)
        self.edges[START] = [Edge(key, graph.place) for key in self._enter(ROOT, None)]
        for group, (_, members) in self.groups.items():
            unchecked = "parallel regions interleave, so the order of the states inside them is not checked"
            graph.note(graph.vertices[group].place, unchecked, group or graph.name)
            # The latest step may be in any region, so a way out of one region is a way out of all.
            inside = {key for key in self.edges if key != group and group in graph.lineage(key)} - {START, END}
            for key in (key for key in self.edges if key in inside):
                leaving = [edge for edge in self.edges[key] if edge.target not in inside and edge.target != group]
                self.edges[group] += [edge._replace(instant=False) for edge in leaving]
                self.edges[key] = [edge for edge in self.edges[key] if edge.target in inside]
            members += [name for name in graph.vertices[group].other_names if name not in members]

    def targets(self, key: str) -> list[str]:
        return [edge.target for edge in self.edges.get(key, ())]

    def is_step(self, key: str) -> bool:
        return key in self.groups or self.graph.vertices[key].kind == "state"

    def _outermost(self, key: str) -> str | None:
        """The widest parallel state that holds the vertex, or is it."""
        return next((each for each in reversed(self.graph.lineage(key)) if self.graph.vertices[each].parallel), None)

    def _states_in(self, key: str) -> list[str]:
        inside = reach([key], lambda each: self._children.get(each, ()))
        return [each for each in inside if each not in self._children and self.graph.vertices[each].kind == "state"]

    def _leaving(self, key: str) -> list[Edge]:
        vertices = self.graph.vertices
        vertex = vertices[key]
        edges: list[Edge] = []
        handled: set[str] = set()
        if vertex.kind == "history":
            edges += [Edge(state, vertex.place) for state in self._states_in(vertex.parent or ROOT)]
        for owner in self.graph.lineage(key) if vertex.kind in ("state", "end") and key != END else [key]:
            edges += [edge for edge in vertices[owner].edges if edge.on not in handled]
            handled |= vertices[owner].handles
        if vertex.kind == "end" and key != END and not edges and self._ends_the_run(key):
            edges.append(Edge(END, vertex.place))
        region = self._outermost(key)
        return [edge._replace(target=target) for edge in edges for target in self._enter(edge.target, region)]

    def _ends_the_run(self, key: str) -> bool:
        """Whether a composite's end with no exit ends the run. As the only ending, it would make other sinks faults."""
        return END in self.graph.arrivals() and self._outermost(key) is None

    def _enter(self, key: str, region: str | None) -> list[str]:
        """Where a move to the vertex lands, if it comes from inside the parallel state `region`."""
        found = reach([key], lambda each: [] if self._is_destination(each, region) else self._first(each))
        destinations = [each for each in found if self._is_destination(each, region)]
        return [
            each if each == END or (wide := self._outermost(each)) in (None, region) else wide or ROOT
            for each in destinations
        ]

    def _is_destination(self, key: str, region: str | None) -> bool:
        return key not in self._children or self._outermost(key) not in (None, region)

    def _first(self, key: str) -> list[str]:
        vertices, children = self.graph.vertices, self._children[key]
        if vertices[key].parallel:
            return children
        starts = [
            edge.target for child in children if vertices[child].kind == "start" for edge in vertices[child].edges
        ]
        if starts:
            return starts
        # With no start drawn, a reader begins where no arrow arrives, or else at the top.
        inside = reach(children, lambda each: self._children.get(each, ()))
        arrived = {
            owner
            for source in inside
            for edge in vertices[source].edges
            for owner in set(self.graph.lineage(edge.target)) - set(self.graph.lineage(source))
        }
        drawn = [child for child in children if vertices[child].kind not in ("start", "end", "history")]
        linked = [child for child in drawn if vertices[child].edges or child in self._children or child in arrived]
        return [child for child in linked or drawn if child not in arrived] or linked[:1]
