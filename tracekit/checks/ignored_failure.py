"""A step failed, and the run went on as if it had not.

The later steps depend on a result that never came. Make the agent try again, stop or hand over. If the run is meant to
continue, name the next state in the failed state's `on_error`.

Example:
    {verify: [pay], pay: [ship]}
    verify! > pay > ship
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import SOURCE, TRANSITION_KIND
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind
from tracekit.wording import listing

CHECK = Check("ignored-failure", ["on_error"], __doc__, identity="move")


class IgnoredFailure(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.source, self.kind = self.ask(SOURCE), self.ask(TRANSITION_KIND)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, source = self.machine, step[self.source]
        if source and step[self.kind] == TransitionKind.PAST_FAILURE:
            before = machine.profile(source)
            failures = [move.to for move in before.moves if machine.profile(move.to).failure]
            ways = [f"{source} again", *before.on_error, *failures, *(move.to for move in machine.escapes)]
            yield Breach(
                CHECK,
                f"Ignored failure: {source} failed, and the run went on to {step.state}",
                f"retry or stop; if going on is intended, give {source} `on_error: [{step.state}]`",
                f"allowed after {source} fails: {listing(dict.fromkeys(ways))}",
                before.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    yield IgnoredFailure(machine)
