"""Which move of the table a step came by."""

from functools import cache, partial

from tracekit.facts.conditions import Holds
from tracekit.facts.own import ACTOR, EVENT, SOURCE, SOURCE_FAILED, STATE, TRIAL
from tracekit.facts.query import Computed, Query
from tracekit.rules.keys import Move
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any, is_pattern
from tracekit.rules.transitions import candidate_moves


def rivals(machine: Machine, move: Move) -> list[Move]:
    """The moves that one step may have to choose among, this one included."""

    def overlap(one: str, other: str) -> bool:
        return one == other or any(is_pattern(name) or name in machine.groups for name in (one, other))

    table = (machine.keys.transitions or {}).items()
    source = next(source for source, moves in table if move in moves)
    return [each for other, moves in table if overlap(source, other) for each in moves if overlap(move.to, each.to)]


def came_by(machine: Machine, move: Move) -> Query[bool]:
    """Whether this is, of the moves that the step may have come by, the one whose terms it comes closest to meeting."""
    others = rivals(machine, move)
    guarded = {each: each.when for each in others if each.when} if len(others) > 1 else {}
    candidates = cache(partial(candidate_moves, machine))

    def is_chosen(
        trial: bool, source: str | None, failed: bool, state: str, event: str | None, actor: str | None, *held: bool
    ) -> bool:
        def misses(each: Move) -> tuple[int, int, bool]:
            terms = [
                None if each.on and event is None else True,
                True if not each.by else None if actor is None else fits_any(actor, each.by),
                dict(zip(guarded, held, strict=True)).get(each, True),
            ]
            return terms.count(False), terms.count(None), each.max is not None

        moves = candidates(source, failed, state, event)
        return move in moves and (trial or min(moves, key=misses) is move)

    held = (Holds(machine, condition) for condition in guarded.values())
    return Computed(is_chosen, TRIAL, SOURCE, SOURCE_FAILED, STATE, EVENT, ACTOR, *held)
