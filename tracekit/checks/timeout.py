"""A step lasted longer than its `timeout`.

A tool hung, or a person was kept waiting. Put a deadline on the call, or raise the limit.

Example:
    states: {fetch: {timeout: 30s}}
    fetch (lasts 2 minutes)
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.facts.amounts import Lasted
from tracekit.facts.query import Facts
from tracekit.model import MILLISECOND
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import DURATION, RuleKey
from tracekit.wording import duration

KEY = RuleKey[int](StateRuleKeys, "timeout", DURATION, "How long one step may last.")
CHECK = Check("timeout", [KEY.name], __doc__)


class Timeout(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, most: int) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.LENGTH))
        self.most, self.place, self.lasted = most, entry.places[KEY.name], self.ask(Lasted(most, self.scope.group))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (lasted := step[self.lasted]) is None:
            yield not_recorded(step.state, KEY.name, self.place, ["time"])
        elif lasted:
            what = self.scope.group or step.state
            took, over, most = (duration(time / MILLISECOND) for time in (lasted, lasted - self.most, self.most))
            hint = "put a deadline on it in the agent, or raise `timeout`"
            yield Breach(
                CHECK, f"Timeout: {what} took {took}, {over} too long", hint, f"{what} may take {most}", self.place
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (Timeout(machine, *each) for each in machine.having(KEY))
