"""A step broke the `must` of a named rule.

The finding is headed with the rule's own name, and `tracekit explain NAME` shows that rule. Enforce it in the tool or
with a guard, or change the rule. If `if` or `must` is unknown, the finding is `not-recorded`.

Example:
    rules: {small-refund: {for: refund, must: "args.amount <= 100"}}
    refund (amount 900)
"""

from collections.abc import Iterator
from functools import partial
from operator import is_not

from msgspec.structs import replace

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.checks.when import with_values
from tracekit.facts.conditions import Holds
from tracekit.facts.query import Computed, Facts
from tracekit.rules.keys import NamedRule
from tracekit.rules.machine import Machine

CHECK = Check("broken-rule", ["rules", "must"], __doc__)


class Must(Rule):
    """Every named rule has one. It reports an unknown `if`, and its scope is what the rule is said to have judged."""

    is_counted = True

    def __init__(self, machine: Machine, name: str, entry: NamedRule, applies: Holds | None) -> None:
        tests = {"if": applies, "must": entry.must and Holds(machine, entry.must)}
        self.tests = [(key, holds, entry.places[key]) for key, holds in tests.items() if holds]
        moment = Moment.of([each for _, holds, _ in self.tests for each in holds.condition.names])
        scope = state_scope(machine, machine.subject_of(name, entry), moment, repeats=True)
        where = [Computed(partial(is_not, False), applies)] if applies else []
        super().__init__(machine, replace(scope, where=where, group=None))
        for _, holds, _ in self.tests:
            self.ask(holds)
            self.show(holds.given)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for key, holds, place in self.tests:
            if (held := step[holds]) is None:
                yield not_recorded(step.state, key, place, holds.condition.lacking(step[holds.given]), optional=True)
                return
            if not held:
                yield Breach(
                    CHECK,
                    f"Broken rule: {step.state}{with_values(holds.condition, step[holds.given])}",
                    f"keep the agent from {step.state} in this case, or change the rule",
                    f"must: {holds.condition.text}",
                    place,
                )
