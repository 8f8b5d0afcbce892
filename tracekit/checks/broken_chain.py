"""An event's `from` is not the state that the run was in.

Events were lost, or two runs share an id. What happened in the gap is unknown, so the gap is not judged. Check
that every move is logged, and that each run has an id of its own.

Example:
    {"from": "verify", "to": "pay"}
    {"from": "pack", "to": "ship"}
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import CLAIMED, WAS
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = Check("broken-chain", [], __doc__, identity="move")


class BrokenChain(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.was, self.claimed = self.ask(WAS), self.ask(CLAIMED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if was := step[self.was]:
            message = f"Broken chain: the run was at {was}, but this event comes from {step[self.claimed]}"
            yield Breach(CHECK, message, "look for lost events, or for two runs that share an id")


def rules(machine: Machine) -> Iterator[Rule]:
    yield BrokenChain(machine)
