"""What a diagram shows, in no notation, and how it is made small enough to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tracekit.rules.keys import ANYWHERE
from tracekit.wording import count

START, END, ANY = "start", "end", "any"
"""The ids of the three nodes that are no state. ANY stands for `"*"`."""

Mark = Literal["rare", "final", "failure", "untaken", "recovery", "findings", "unknown", "illegal", "new", "vanished"]
"""How a thing is styled; a later mark wins. Whoever sets one also says it in words, so colour is never alone."""
# States and moves. Mermaid refuses more than 500 arrows, and a layout takes minutes not far beyond.
DRAWABLE = (200, 400)
# The lower limit for moves that were only observed, and are not at fault.
_READABLE = (60, 120)


class FaultCount(NamedTuple):
    """What went wrong at a state or on a move, and in how many runs."""

    kind: Literal["illegal", "at fault", "error", "ending", "finding", "forbidden"]
    runs: int
    name: str = ""
    """The ending, or what the finding is called."""


@dataclass(frozen=True)
class DiagramState:
    name: str
    captions: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    group: str | None = None
    """The name of the box that it is in."""
    id: str = ""
    runs: int = 0
    visits: int = 0
    time: str = ""
    faults: tuple[FaultCount, ...] = ()

    @property
    def at_fault(self) -> bool:
        return bool(self.faults) or "unknown" in self.marks or (self.runs > 0 and "failure" in self.marks)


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
    runs: int = 0
    faults: tuple[FaultCount, ...] = ()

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
    notes: Sequence[str] = ()
    compact: bool = False
    """Whether it is laid out to be read at the width of a page."""

    @property
    def terminals(self) -> list[str]:
        ends = {end for move in self.moves for end in (move.tail, move.head)}
        return [each for each in (START, ANY, END) if each in ends]


def assemble(
    title: str,
    states: Sequence[DiagramState],
    moves: Sequence[DiagramMove],
    boxes: Sequence[Box] = (),
    nested: Mapping[str, DiagramModel] | None = None,
    notes: Sequence[str] = (),
    thin: bool = True,
) -> DiagramModel:
    states, moves, thinned = _thin(states, moves) if thin else (states, moves, [])
    states = [replace(state, id=f"s{number}") for number, state in enumerate(states)]
    parents = {box.name: box.group for box in boxes}
    filled: set[str] = set()
    for group in (state.group for state in states):
        while group is not None and group not in filled:
            filled.add(group)
            group = parents[group]
    boxes = [replace(box, id=f"g{number}") for number, box in enumerate(boxes) if box.name in filled]
    state_ids = {ANYWHERE: ANY} | {state.name: state.id for state in states}
    box_ids = {box.name: box.id for box in boxes}
    linked: list[DiagramMove] = []
    for move in moves:
        # A group may have a member's name. The table then means the group, and a run the member.
        ids = box_ids | state_ids if move.count else state_ids | box_ids
        tail = START if move.source is None else ids.get(move.source)
        head = END if move.target is None else ids.get(move.target)
        if tail and head:
            linked.append(replace(move, id=f"m{len(linked)}", tail=tail, head=head))
    inside = [(state, nested[state.name]) for state in states if nested and state.name in nested]
    return DiagramModel(title, states, linked, boxes, inside, [*notes, *thinned])


def _thin(
    states: Sequence[DiagramState], moves: Sequence[DiagramMove]
) -> tuple[Sequence[DiagramState], Sequence[DiagramMove], list[str]]:
    """Drops what does not fit. Moves at fault are kept first, and then the commonest."""
    known = {state.name for state in states}
    names: set[str] = set()
    chosen: set[DiagramMove] = set()
    for move in sorted(moves, key=lambda move: (not move.at_fault, -(move.count or 0))):
        most_states, most_moves = DRAWABLE if move.count is None or move.at_fault else _READABLE
        added = {name for name in (move.source, move.target) if name is not None and name in known} - names
        if len(chosen) < most_moves and (not added or len(names) + len(added) <= most_states):
            chosen.add(move)
            names |= added
    room = DRAWABLE[0] if len(chosen) == len(moves) else _READABLE[0]
    for state in sorted(states, key=lambda state: "findings" not in state.marks):
        if len(names) < room:
            names.add(state.name)
    if len(names) == len(states) and len(chosen) == len(set(moves)):
        return states, moves, []
    note = f"thinned to {len(names):,} of {count(len(states), 'state')}"
    note += f" and {len(chosen):,} of {count(len(moves), 'move')}"
    if hidden := sum("illegal" in move.marks and move not in chosen for move in moves):
        note += f"; {count(hidden, 'illegal move')} did not fit, and `tracekit lint` has them all"
    return [state for state in states if state.name in names], [move for move in moves if move in chosen], [note]
