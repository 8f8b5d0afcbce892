"""How one step follows another. Every check on moves, and the ordering of steps, rests on this."""

from enum import IntEnum

from tracekit.rules.keys import Move
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any


class TransitionKind(IntEnum):
    """A step with several predecessors is judged by the one whose kind is highest."""

    ILLEGAL = 0
    LEGAL = 1
    RETRY = 2
    PAST_FAILURE = 3
    """The table has the move, but the step before it failed."""


def transition_kind(
    rules: Machine, source: str | None, failed: bool, state: str, event: str | None = None
) -> TransitionKind:
    """How a step in `state` follows one in `source`, or starts the run. An event that is not known fits any move."""
    if source is not None and failed and source == state:
        return TransitionKind.RETRY
    if _needs_no_move(rules, source, failed, state):
        return TransitionKind.LEGAL
    if _fitting(rules.escapes_to(source, state), event):
        return TransitionKind.LEGAL
    if source is None or not _fitting(rules.moves(source, state), event):
        return TransitionKind.ILLEGAL
    before = rules.profile(source)
    handled = not failed or before.failure or before.groups or rules.profile(state).failure
    return TransitionKind.LEGAL if handled else TransitionKind.PAST_FAILURE


def candidate_moves(rules: Machine, source: str | None, failed: bool, state: str, event: str | None) -> list[Move]:
    """The moves of the table that a step may have come by. It must meet the terms of one of them."""
    if (failed and source == state) or _needs_no_move(rules, source, failed, state):
        return []
    return _fitting([*(rules.moves(source, state) if source else ()), *rules.escapes_to(source, state)], event)


def _needs_no_move(rules: Machine, source: str | None, failed: bool, state: str) -> bool:
    if source is None:
        return (rules.is_policy and not rules.initial) or rules.profile(state).initial
    before = rules.profile(source)
    recovers = (failed or before.failure) and rules.is_any(state, before.on_error)
    return rules.is_policy or recovers or rules.is_any(state, before.groups)


def _fitting(moves: list[Move], event: str | None) -> list[Move]:
    return [move for move in moves if not move.on or event is None or fits_any(event, move.on)]
