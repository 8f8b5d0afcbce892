"""How one step follows another. Every check on moves, and the ordering of steps, rests on this."""

from enum import IntEnum

from tracekit.rules.machine import Machine


class Passage(IntEnum):
    """Of several predecessors, the one with the highest passage is the one that a step is judged by."""

    ILLEGAL = 0
    LEGAL = 1
    RETRY = 2
    PAST_FAILURE = 3
    """The table has the move, but the step before it failed."""


def passage(rules: Machine, source: str | None, failed: bool, state: str) -> Passage:
    """How a step in `state` follows one in `source`, or starts the run."""
    if source is None:
        free = rules.is_policy and not rules.initial
        legal = free or rules.profile(state).initial or rules.escapes_to(None, state)
        return Passage.LEGAL if legal else Passage.ILLEGAL
    if failed and source == state:
        return Passage.RETRY
    before = rules.profile(source)
    if rules.is_policy or rules.escapes_to(source, state):
        return Passage.LEGAL
    if (failed or before.failure) and rules.is_any(state, before.on_error):
        return Passage.LEGAL
    if not rules.moves(source, state):
        return Passage.ILLEGAL
    handled = not failed or before.failure or rules.profile(state).failure
    return Passage.LEGAL if handled else Passage.PAST_FAILURE
