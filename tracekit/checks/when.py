"""A step or move was taken while its `when` was false.

The agent did something that it was not allowed to do: for example, the amount was too large, or the user had not
agreed. Enforce the condition in the tool or with a guard, or change the condition.

Example:
    states: {refund: {when: "args.amount <= 100"}}
    refund (amount 900)
"""

from collections.abc import Iterator, Sequence

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope, move_scope, state_scope
from tracekit.conditions.condition import Condition
from tracekit.facts.conditions import Holds
from tracekit.facts.query import Facts
from tracekit.model import Place
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import CONDITION, RuleKey
from tracekit.wording import values_of

KEY = RuleKey[Condition](StateRuleKeys, "when", CONDITION, "What must hold at each step in this state.")
CHECK = Check("guard-failed", [KEY.name], __doc__, identity="rule")


class When(Rule):
    def __init__(self, machine: Machine, scope: Scope, condition: Condition, place: Place) -> None:
        super().__init__(machine, scope)
        self.condition, self.place, self.holds = condition, place, self.ask(Holds(machine, condition))
        self.values = self.show(self.holds.given)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        state, held = step.state, step[self.holds]
        if held is None:
            yield not_recorded(state, KEY.name, self.place, self.condition.lacking(step[self.values]), optional=True)
        elif not held:
            yield Breach(
                CHECK,
                f"Condition not met: {state}{with_values(self.condition, step[self.values])}",
                f"keep the agent from {state} in this case, or change the condition",
                f"allowed when: {self.condition.text}",
                self.place,
            )


def with_values(condition: Condition, values: Sequence[object]) -> str:
    shown = condition.shown(values)
    return f" with {values_of(shown, shown.values())}" if shown else ""


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, condition in machine.having(KEY):
        scope = state_scope(machine, name, Moment.of(condition.names), entering=True, repeats=True)
        yield When(machine, scope, condition, entry.places[KEY.name])
    for move in machine.all_moves:
        if move.when:
            yield When(machine, move_scope(machine, move), move.when, move.places[KEY.name])
