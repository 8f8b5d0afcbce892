"""What a diagram shows, in no notation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

START, END, ANY = "start", "end", "any"
"""The ids of the three nodes that are no state. ANY stands for `"*"`."""

Mark = Literal["final", "failure", "untaken", "recovery", "findings", "unknown", "illegal", "new", "vanished"]
"""How a thing is styled; a later mark wins. Whoever sets one also says it in words, so colour is never alone."""


@dataclass(frozen=True)
class DiagramState:
    name: str
    captions: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    group: str | None = None
    """The name of the box that it is in."""
    id: str = ""


@dataclass(frozen=True)
class DiagramMove:
    source: str | None
    """None for the start. A declared move may also name a group, a pattern or `*`."""
    target: str | None
    """None for the end."""
    captions: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    count: int | None = None
    """None where no runs were read."""
    id: str = ""
    tail: str = ""
    """The id of the node or box that it leaves, and `head` of the one that it reaches."""
    head: str = ""

    @property
    def at_fault(self) -> bool:
        return "illegal" in self.marks or "findings" in self.marks


@dataclass(frozen=True)
class Box:
    name: str
    kind: Literal["any_of", "all_of"]
    group: str | None = None
    id: str = ""


@dataclass(frozen=True)
class DiagramModel:
    """Make one with `assemble`, which gives out the ids."""

    title: str
    states: Sequence[DiagramState]
    moves: Sequence[DiagramMove]
    boxes: Sequence[Box] = ()
    nested: Sequence[tuple[DiagramState, "DiagramModel"]] = ()
    """Each state that has a machine of its own, and that machine."""
    notes: Sequence[str] = ()
    """What was left out."""

    @property
    def terminals(self) -> list[str]:
        ends = {end for move in self.moves for end in (move.tail, move.head)}
        return [each for each in (START, ANY, END) if each in ends]
