"""A step came after a state that it must never follow.

The agent changed or fetched something once it had been approved, answered or shipped. Make it do this earlier.

Example:
    states: {edit: {never_after: approve}}
    edit > approve > edit
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.facts.own import values_at
from tracekit.facts.query import Facts
from tracekit.facts.related import Previous
from tracekit.rules.keys import Related, StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Many, RuleKey, Section
from tracekit.wording import listing

KEY = RuleKey[tuple[Related, ...]](
    StateRuleKeys, "never_after", Many(Section(Related, "state")), "What must not have succeeded earlier."
)
CHECK = Check("forbidden-after", [KEY.name], __doc__, identity="rule", merges=True)


class NeverAfter(Rule):
    def __init__(self, machine: Machine, name: str, other: Related) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.of(other.same), entering=True, repeats=True))
        self.other = other
        self.previous = self.ask(Previous(other.state, other.same))
        self.values = self.show(values_at(other.same))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        other, found = self.other, step[self.previous]
        if found == "unknown":
            yield not_recorded(step.state, KEY.name, other.place, other.same, step[self.values])
        elif found == "found":
            yield Breach(
                CHECK,
                f"Too late: {step.state} came after {other.described(step[self.values])}",
                f"make the agent do {step.state} before {listing(other.state, 'or')}, or not at all",
                f"{step.state} is never allowed after: {other.described()}",
                other.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (NeverAfter(machine, name, other) for name, _, others in machine.having(KEY) for other in others)
