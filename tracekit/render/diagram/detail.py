"""Levels of detail: which states and moves of runs each one draws, and labels that count runs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from tracekit.render.diagram.model import DRAWABLE, DiagramMove, DiagramState, FaultCount
from tracekit.wording import count

Detail = Literal["main", "more", "all"]
COMMONEST: dict[Detail, int] = {"main": 12, "more": 48, "all": 48}
"""How many of the commonest moves a level is laid out around, beside the faults and the moves that link them."""
_TANGLE = 36
_MOST_LABELLED = 80
_LONGEST_LINK = 12


def is_tangle(moves: Iterable[DiagramMove]) -> bool:
    """Moves that no run took do not count: a table is drawn whole, as its author wrote it."""
    return sum(bool(move.count) for move in moves) > _TANGLE


def select(
    states: Sequence[DiagramState], moves: Sequence[DiagramMove], detail: Detail
) -> tuple[list[DiagramState], list[DiagramMove], list[str]]:
    """What a level draws, and notes on the rest. Only the limit on what can be laid out ever costs a fault."""
    ranked = sorted(moves, key=lambda move: (-move.runs, -(move.count or 0)))
    chosen = _Selection(states)
    chosen.add(move for move in ranked if "illegal" in move.marks)
    chosen.add_states(sorted((state for state in states if state.at_fault), key=lambda each: not each.marks))
    # Under a policy the state shows the finding. The main paths have only the way that most often led to one.
    blamed = sorted((move for move in ranked[::-1] if "findings" in move.marks), key=lambda move: move.faults[0].runs)
    chosen.add({move.target: move for move in blamed}.values() if detail == "main" else reversed(blamed))
    chosen.add(ranked[: COMMONEST[detail]])
    if detail == "all":
        chosen.add_states(states)
    _link(chosen, [state.name for state in states], ranked)
    backbone = set(chosen.moves)
    if detail == "all":
        chosen.add(ranked)
    kept_states = [state for state in states if state.name in chosen.names]
    kept_moves = [move for move in moves if move in chosen.moves]
    notes = _notes(states, moves, chosen)
    if len(kept_moves) > _MOST_LABELLED:
        kept_moves = [move if move in backbone else replace(move, marks=("rare", *move.marks)) for move in kept_moves]
    return kept_states, kept_moves, notes


class _Selection:
    """States and moves, up to as many as can be laid out."""

    def __init__(self, states: Iterable[DiagramState]) -> None:
        self._known = {state.name for state in states}
        self.names: set[str] = set()
        self.moves: set[DiagramMove] = set()

    def add(self, moves: Iterable[DiagramMove]) -> None:
        for move in moves:
            added = {name for name in (move.source, move.target) if name is not None and name in self._known}
            added -= self.names
            if len(self.moves) < DRAWABLE[1] and len(self.names) + len(added) <= DRAWABLE[0]:
                self.moves.add(move)
                self.names |= added

    def add_states(self, states: Iterable[DiagramState]) -> None:
        for state in states:
            if len(self.names) < DRAWABLE[0]:
                self.names.add(state.name)


def _link(chosen: _Selection, order: Sequence[str], ranked: Sequence[DiagramMove]) -> None:
    """Gives each state its commonest way in, back towards the start, so that no fault floats free."""
    ways_in: defaultdict[str | None, list[DiagramMove]] = defaultdict(list)
    for move in ranked:
        if move.count and move.source != move.target:
            ways_in[move.target].append(move)
    for name in [name for name in order if name in chosen.names]:
        at: str | None = name
        for _ in range(_LONGEST_LINK):
            if at is None or not ways_in[at]:
                break
            way = ways_in[at][0]
            is_new = way.source not in chosen.names
            chosen.add([way])
            at = way.source if is_new else None


def _notes(states: Sequence[DiagramState], moves: Sequence[DiagramMove], chosen: _Selection) -> list[str]:
    left_states = [state for state in states if state.name not in chosen.names]
    left_moves = [move for move in moves if move not in chosen.moves]
    sizes = [(len(left_states), count(len(states), "state")), (len(left_moves), count(len(moves), "move"))]
    parts = " and ".join(f"{left:,} of {whole}" for left, whole in sizes if left)
    if faults := sum(state.at_fault for state in left_states) + sum("illegal" in move.marks for move in left_moves):
        return [f"left out {parts}; {faults:,} with faults did not fit, and `tracekit lint` has every finding"]
    return [f"left out the rarer {parts}; every fault is drawn"] if parts else []


def in_runs(state: DiagramState, timed: bool) -> DiagramState:
    """The state with captions that count runs, as a list of runs does. Its faults come last."""
    if not state.runs:
        return state
    captions = [f"{count(state.visits, 'visit')} in {count(state.runs, 'run')}"]
    captions += [state.time] if timed and state.time else []
    captions += ["not declared"] if "not declared" in state.captions else []
    return replace(state, captions=(*captions, *map(fault_words, state.faults)))


def move_in_runs(move: DiagramMove) -> DiagramMove:
    if not move.runs:
        return move
    if move.faults and move.faults[0].runs == move.runs:
        return replace(move, captions=(fault_words(move.faults[0]),))
    return replace(move, captions=(count(move.runs, "run"), *map(fault_words, move.faults)))


def fault_words(fault: FaultCount) -> str:
    runs = count(fault.runs, "run")
    return {
        "illegal": f"illegal in {runs}",
        "at fault": f"finding in {runs}",
        "error": f"error in {runs}",
        "ending": f"{runs} {fault.name} here",
        "forbidden": f"! forbidden in {runs}",
        "finding": f"! {fault.name} in {runs}",
    }[fault.kind]
