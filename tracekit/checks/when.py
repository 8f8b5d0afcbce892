"""A step or move was taken while its `when` was false.

The agent acted outside its mandate: too large an amount, too little confidence, no yes from the user. Enforce the
condition in the tool or with a guard, or change the condition.

Example:
    states: {refund: {when: "args.amount <= 100"}}
    refund (amount 900)
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope, move_scope, state_scope
from tracekit.conditions.condition import Condition
from tracekit.facts.conditions import holds, inputs
from tracekit.facts.query import Facts
from tracekit.model import Place
from tracekit.rules.keys import State
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import CONDITION, RuleKey
from tracekit.wording import values_of

KEY = RuleKey[Condition](State, "when", CONDITION, "What must hold at each step in this state.")
CHECK = Check("guard-failed", [KEY.name], __doc__, identity="rule")


class When(Rule):
    def __init__(self, machine: Machine, scope: Scope, condition: Condition, place: Place) -> None:
        super().__init__(machine, scope)
        self.condition, self.place, given = condition, place, inputs(machine, condition)
        self.holds, self.values = self.ask(holds(condition, given)), self.show(given)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        state, names, held = step.state, self.condition.names, step[self.holds]
        if held is None:
            yield not_recorded(state, KEY.name, self.place, names or ["value"], step[self.values], optional=True)
        elif not held:
            yield Breach(
                CHECK,
                f"Condition not met: {state}" + (f" with {values_of(names, step[self.values])}" if names else ""),
                f"keep the agent from {state} in this case, or change the condition",
                f"allowed when: {self.condition.text}",
                self.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, condition in machine.having(KEY):
        scope = state_scope(machine, name, Moment.of(condition.names), entering=True, repeats=True)
        yield When(machine, scope, condition, entry.places[KEY.name])
    for move in machine.all_moves:
        if move.when:
            yield When(machine, move_scope(machine, move), move.when, move.places[KEY.name])
