"""A run made a move that the table does not have.

The usual causes are a skipped check, a step out of order, or an endless repeat. A step that started before the previous
one had ended is reported here too, because it did not follow that step. Fix the agent, or add the move to `transitions`
if it is fine.

Example:
    {verify: [pay], pay: [ship]}
    verify > ship
"""

from collections.abc import Iterator

from tracekit.checks import illegal_start
from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope, move_scope
from tracekit.facts.own import BESIDE, EVENT, SOURCE, SOURCE_FAILED, TRANSITION_KIND
from tracekit.facts.query import Facts
from tracekit.rules.keys import Move
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind
from tracekit.wording import listing

CHECK = Check("illegal-transition", ["transitions", "on"], __doc__, identity="move")


class IllegalTransition(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.source, self.failed, self.kind = self.ask(SOURCE), self.ask(SOURCE_FAILED), self.ask(TRANSITION_KIND)
        self.event, self.beside = self.ask(EVENT), self.ask(BESIDE)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, source, state = self.machine, step[self.source], step.state
        if source is None or step[self.kind] != TransitionKind.ILLEGAL:
            return
        before = machine.profile(source)
        allowed = [*([source, *before.on_error] if step[self.failed] else []), *machine.targets(source)]
        moves = (*machine.moves(source, state), *machine.escapes_to(source, state))
        if events := [name for move in moves for name in move.on]:
            hint = f"this move is made on {listing(events, 'or')}, and the event was {step[self.event]}"
        elif machine.is_any(state, before.on_error):
            hint = f"{state} may follow {source} only when {source} fails, and it did not"
        elif source == state:
            hint = f"if the repeat is meant, list {state} after itself; "
            hint += "if it is a heartbeat, set `repeats: merge` in `trace`"
        elif not before.moves:
            hint = f"the run should have ended at {source}; if it may go on, give {source} a move in the table"
        else:
            skipped = illegal_start.skip_hint(machine, source, state, step[self.beside])
            hint = skipped or f"if this move is fine, list {state} after {source}"
        rule = f"allowed after {source}: {listing(dict.fromkeys(allowed)) or 'nothing'}"
        yield Breach(CHECK, f"Illegal move: {source} -> {state}", hint, rule, before.place)


class EventNeeded(Rule):
    """A step with no event fits any move, so a move with `on` cannot be judged."""

    def __init__(self, machine: Machine, move: Move) -> None:
        super().__init__(machine, move_scope(machine, move))
        self.event, self.place = self.ask(EVENT), move.places["on"]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.event] is None:
            yield not_recorded(step.state, "on", self.place, ["event"])


def rules(machine: Machine) -> Iterator[Rule]:
    yield IllegalTransition(machine)
    # A statechart names an event for nearly every move, and a log of its states can still be checked against them.
    moves = (move for move in machine.all_moves if move.on and move.places["on"].file not in machine.keys.imported)
    yield from (EventNeeded(machine, move) for move in moves)
