"""Searches of a directed graph. None recurses, so a table may be as long as a rule file can be."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Point = TypeVar("Point", bound=Hashable)


def search(starts: Iterable[Point], following: Callable[[Point], Iterable[Point]]) -> dict[Point, Point | None]:
    """All that can be reached, the nearest first, each with the point before it on a shortest way."""
    before: dict[Point, Point | None] = dict.fromkeys(starts)
    waiting = deque(before)
    while waiting:
        here = waiting.popleft()
        for there in following(here):
            if there not in before:
                before[there] = here
                waiting.append(there)
    return before


def way_to(goal: Point, before: Mapping[Point, Point | None]) -> list[Point]:
    way = [goal]
    while (point := before[way[-1]]) is not None:
        way.append(point)
    return way[::-1]


def components(graph: Mapping[Point, Iterable[Point]]) -> list[set[Point]]:
    """The strongly connected parts, each before those that it leads to. Edges that leave the graph are left out."""
    finished: list[Point] = []
    seen: set[Point] = set()
    sources: dict[Point, list[Point]] = {point: [] for point in graph}
    for root in graph:
        stack = [] if root in seen else [(root, iter(graph[root]))]
        seen.add(root)
        while stack:
            here, rest = stack[-1]
            for there in rest:
                if there in graph:
                    sources[there].append(here)
                    if there not in seen:
                        seen.add(there)
                        stack.append((there, iter(graph[there])))
                        break
            else:
                finished.append(stack.pop()[0])
    parts = []
    for root in reversed(finished):
        if root in seen:
            parts.append(set(search([root], lambda here: (each for each in sources[here] if each in seen))))
            seen.difference_update(parts[-1])
    return parts
