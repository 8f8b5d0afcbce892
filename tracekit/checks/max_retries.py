"""A state was tried again more often than its `max_retries`.

An agent that retries for ever is stuck, and pays for every try. Make it give up, or hand the task to a person.

Example:
    states: {fetch: {max_retries: 1}}
    fetch! > fetch! > fetch
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Rule, Scope
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.own import IS_RETRY, RETRIED
from tracekit.facts.query import Computed, Facts
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import COUNT, RuleKey
from tracekit.wording import count

KEY = RuleKey[int](
    StateRuleKeys, "max_retries", COUNT, "How often the state may be tried again after a failure, in one run."
)
CHECK = Check("retry-limit", [KEY.name], __doc__)


class MaxRetries(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, most: int) -> None:
        def is_counted(retried: str) -> bool:
            return machine.is_any(retried, [name]) and (
                bool(group) or machine.profile(retried).is_strictest(entry, KEY)
            )

        group = name if name in machine.groups else None
        super().__init__(machine, Scope([group or "*"], group=group, where=[IS_RETRY, Computed(is_counted, RETRIED)]))
        self.most, self.place, self.retried = most, entry.places[KEY.name], self.ask(RETRIED)
        self.exceeds = self.ask(CountExceeds(most, group=group) if group else CountExceeds(most, per="retried"))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.exceeds]:
            retried = self.scope.group or step[self.retried]
            yield Breach(
                CHECK,
                f"Too many retries: this is retry {self.most + 1:,} of {retried}",
                "make the agent give up or hand over sooner, or raise `max_retries`",
                f"{retried} allows {count(self.most, 'retry', 'retries')}",
                self.place,
                once=None if self.scope.group else retried,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (MaxRetries(machine, *each) for each in machine.having(KEY))
