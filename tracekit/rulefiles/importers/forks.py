"""A fork and its join become one `all_of` group."""

from tracekit.rulefiles.importers.flat import FlatGraph
from tracekit.rulefiles.importers.graph import END, START, Edge, Vertex, reach


def group_forks(flat: FlatGraph) -> None:
    grouped: set[str] = set()
    # Nearest the start first, so that a fork inside a branch becomes part of the one around it.
    for key in dict.fromkeys([*reach([START], flat.targets), *flat.edges]):
        if flat.graph.vertices[key].kind == "fork" and key not in grouped and len(set(flat.targets(key))) > 1:
            grouped |= _group(flat, key)


def _group(flat: FlatGraph, fork: str) -> set[str]:
    graph, place = flat.graph, flat.graph.vertices[fork].place
    heads = list(dict.fromkeys(flat.targets(fork)))
    ahead = [reach([head], lambda key: [] if key == fork else flat.targets(key)) for head in heads]
    common = [key for key in ahead[0] if key not in (fork, END) and all(key in each for each in ahead)]
    joins = [key for key in common if graph.vertices[key].kind == "join"]
    if not joins:
        inside = list(dict.fromkeys(key for each in ahead for key in each if key != fork))
        flat.groups[fork] = ("any_of", [key for key in inside if flat.is_step(key)])
        flat.edges[fork] = [Edge(END, place)] if END in inside else []
        graph.note(place, "the branches of a fork with no common join may run in any order, and none is required", fork)
        return set(inside)

    join = min(joins, key=lambda key: sum(each[key] for each in ahead))

    def onward(key: str) -> list[str]:
        return [] if key in (fork, join) else flat.targets(key)

    branches = [
        [key for key in reach([head], onward) if key != join and join in reach([key], onward)] for head in heads
    ]
    within = {key for branch in branches for key in branch}
    members: list[str] = []
    optional = []
    for head, branch in zip(heads, branches, strict=True):
        steps = [key for key in branch if flat.is_step(key)]
        needed = [key for key in steps if not _can_reach_join(flat, head, join, branch, {key})]
        members += [key for key in needed if key not in members]
        if rest := [key for key in steps if key not in needed]:
            optional.append((rest, _can_reach_join(flat, head, join, branch, set(rest))))
        if len(steps) > 1:
            graph.note(place, "the order of the states within a fork's branch is not checked", fork)
    for rest, skippable in sorted(optional, key=lambda each: each[1]):
        # A group needs one success. If the whole branch may be skipped, a required member is added to supply it.
        spare = (members[:1] or [key for other, _ in optional for key in other]) if skippable else []
        name = f"{fork}: {' or '.join(rest)}"
        graph.vertices[name] = Vertex(place, graph.vertices[fork].parent)
        flat.groups[name] = ("any_of", list(dict.fromkeys(rest + spare)))
        members.append(name)
    flat.groups[fork] = ("all_of", members)
    flat.edges[fork] = list(flat.edges[join])
    for key in (key for branch in branches for key in branch):
        flat.edges[key] = [edge for edge in flat.edges[key] if edge.target != join]
        # A drawn way out of a branch does not wait for the other branches.
        ways_out = [edge for edge in flat.edges[key] if edge.target not in within]
        flat.edges[fork] += [edge._replace(on_error=True) for edge in ways_out if edge.target not in (END, fork)]
    return within


def _can_reach_join(flat: FlatGraph, head: str, join: str, branch: list[str], avoided: set[str]) -> bool:
    """Whether the branch can come to its join without any of the avoided states."""
    good = {join}
    while True:
        before = len(good)
        for key in reversed(branch):
            test = all if flat.graph.vertices[key].kind == "fork" else any
            if key not in avoided and test(target in good for target in flat.targets(key)):
                good.add(key)
        if len(good) == before:
            return head in good
