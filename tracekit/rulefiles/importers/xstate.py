"""An XState machine as JSON, version 4 or 5. A nested state is named by its path, as in `review.waiting`."""

import re
from collections import Counter

from tracekit.rulefiles.importers.graph import MAX_DEPTH, ROOT, Edge, Graph
from tracekit.rules.document import Node
from tracekit.wording import suggestion

_ACTIONS = "actions are not checked, nor followed if they raise an event, in"


def draw(graph: Graph, root: Node) -> None:
    graph.name = root.text("id") or root.text("key")
    graph.sinks_are_final = False
    graph.checks["not-recorded"] = "warning"
    chart = _Statechart(graph)
    chart.declare(ROOT, root)
    uses = Counter(chart.keys.values())
    for path, node in chart.nodes.items():
        chart.connect(path, node)
        if uses[short := chart.keys[path]] == 1:
            graph.vertices[path].label = short


def _inside(path: str, key: str) -> str:
    return f"{path}.{key}" if path else str(key)


class _Statechart:
    def __init__(self, graph: Graph) -> None:
        self.nodes: dict[str, Node] = {}
        self.keys = {ROOT: ""}
        self._graph = graph
        self._ids: dict[str, str] = {}

    def declare(self, path: str, node: Node) -> None:
        graph = self._graph
        vertex, children = graph.vertices[path], node.member("states").entries()
        self.nodes[path] = node
        self._ids[node.text("id")] = path
        if node.text("type") == "history" or node.text("history") not in ("", "false"):
            vertex.kind = "history"
            graph.note(node.place, "a history state may return to any state of its parent", path)
        if children and (node.text("type") == "parallel" or node.text("parallel") == "true"):
            vertex.parallel = True
            # A snapshot names all its active states, joined by ` + `.
            vertex.other_names = [f"{_inside(path, '*')} + {_inside(path, '*')}"]
        if len(graph.lineage(path)) > MAX_DEPTH:
            graph.problems.add(node.place, f"states nest more than {MAX_DEPTH} deep; write them flatter")
            return
        for key, child in children.items():
            if not key or not isinstance(child.value, dict | None):
                graph.problems.add(key.place, f"state `{key}` needs a name and an object; write `{{}}` if it is empty")
            elif _inside(path, key) in self.nodes:
                graph.problems.add(key.place, f"two states have the path `{_inside(path, key)}`; rename one")
            else:
                self.keys[_inside(path, key)] = str(key)
                graph.add(_inside(path, key), key.place, path)
                self.declare(_inside(path, key), child)

    def connect(self, path: str, node: Node) -> None:
        graph = self._graph
        vertex = graph.vertices[path]
        initial = node.member("initial")
        if first := node.text("initial") or initial.text("target"):
            target = self._resolve(path, first if first.startswith(("#", ".")) else f".{first}", initial)
            if target is not None:
                graph.start_at(target, initial.place, path)
        on = node.member("on")
        listed = [(each.text("event"), each) for each in on.items()] if isinstance(on.value, list) else []
        for event, transitions in [*on.entries().items(), *listed]:
            exact = str(event) if event and "*" not in event else None
            self._link(path, path, transitions, Edge("", on.place, exact, instant=not event))
            if exact and not all(map(_guard, transitions.items() or [transitions])):
                vertex.handles.add(exact)
        self._link(path, path, node.member("always"), Edge("", node.place, instant=True))
        after = node.member("after")
        for transitions in after.entries().values() if isinstance(after.value, dict) else after.items():
            graph.note(
                after.place, "a delayed move is allowed at any time; the delay is not checked in", self._shown(path)
            )
            self._link(path, path, transitions, Edge("", node.place))
        for invoked in node.member("invoke").items():
            graph.note(invoked.place, "what an invoked actor does is not checked, in", self._shown(path))
            for key in ("onDone", "onError", "onSnapshot"):
                self._link(path, path, invoked.member(key), Edge("", node.place, on_error=key == "onError"))
        if node.entries().keys() & {"entry", "exit", "onEntry", "onExit"}:
            graph.note(node.place, _ACTIONS, self._shown(path))
        if node.text("type") == "final":
            self._finish(path, node)

    def _finish(self, path: str, node: Node) -> None:
        """A final state takes its parent's `onDone` at once, and that of a parallel state which it may complete."""
        graph = self._graph
        parent, *above = graph.lineage(path)[1:] or [ROOT]
        owners = [parent]
        for owner in above:
            if not graph.vertices[owner].parallel:
                break
            owners.append(owner)
        for owner in owners:
            if owner == ROOT:
                graph.end_at(ROOT if len(owners) > 1 else path, node.place)
            else:
                self._link(path, owner, self.nodes[owner].member("onDone"), Edge("", node.place, instant=True))

    def _link(self, source: str, owner: str, transitions: Node, kind: Edge) -> None:
        for transition in transitions.items():
            if guard := _guard(transition):
                self._graph.note(transition.place, "guards are code, so a guarded move is always allowed", guard)
            if transition.member("actions").value:
                self._graph.note(transition.place, _ACTIONS, self._shown(owner))
            for each in (transition.member("target") if isinstance(transition.value, dict) else transition).items():
                if not isinstance(each.value, str):
                    self._graph.problems.add(each.place, "this target is not a name; write the state's key in quotes")
                elif each.value and (target := self._resolve(owner, each.value, each)) is not None:
                    self._graph.link(source, kind._replace(target=target, place=each.place))

    def _resolve(self, path: str, target: str, node: Node) -> str | None:
        # A backslash makes the next character, such as a dot, part of a key.
        first, *others = (re.sub(r"\\(.)", r"\1", key) for key in re.split(r"(?<!\\)\.", target))
        written, target = target, ".".join([first, *others])
        if written.startswith("#"):
            first, rest = first[1:], ".".join(others)
            base = self._ids.get(first, ROOT if first in ("machine", "(machine)") else None)
            options = [self._ids.get(target[1:]), base if base is None or not rest else _inside(base, rest)]
        elif written.startswith("."):
            options = [_inside(path, target[1:])]
        else:
            # Strictly it is a sibling, but XState's ports also look among the children and further out.
            outer = self._graph.lineage(path)[1:]
            options = [_inside(base, target) for base in (*outer[:1], path, *outer[1:])]
        found = next((option for option in options if option in self.nodes), None)
        if found is None:
            fix = suggestion(target.lstrip("#."), filter(None, self.nodes))
            self._graph.problems.add(node.place, f"`{target}` is not a state of the machine; {fix}")
        return found

    def _shown(self, path: str) -> str:
        return path or self._graph.name or "the machine"


def _guard(transition: Node) -> str:
    for key in ("guard", "cond", "in"):
        if (guard := transition.member(key)).value:
            return transition.text(key) or guard.text("type") or key
    return ""
