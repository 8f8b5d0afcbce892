"""A step was never followed by a success of the state that must come after it.

Something was left untested, unreleased or unrecorded. A paused run is not reported, since it may still continue. Make
the agent take that step before the run ends.

Example:
    states: {edit: {followed_by: test}}
    edit > test > edit
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.requires import with_unclear_status
from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.facts.own import values_at
from tracekit.facts.query import Facts
from tracekit.facts.related import Next, UnclearStatus
from tracekit.rules.keys import Related, StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import Many, RuleKey, Section
from tracekit.wording import listing

KEY = RuleKey[tuple[Related, ...]](
    StateRuleKeys, "followed_by", Many(Section(Related, "state")), "What must succeed later in the run."
)
CHECK = Check("missing-follow-up", [KEY.name], __doc__, identity="rule", merges=True)


class FollowedBy(Rule):
    def __init__(self, machine: Machine, name: str, need: Related) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.FINISH, repeats=True))
        self.need, self.next, self.values = need, self.ask(Next(need.state, need.same)), self.show(values_at(need.same))
        self.unclear = self.show(UnclearStatus(need.state, ever=True))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        need, found = self.need, step[self.next]
        if found == "unknown":
            yield not_recorded(step.state, KEY.name, need.place, need.same, step[self.values])
        elif found == "none":
            breach = Breach(
                CHECK,
                f"Missing follow-up: no successful {need.described(step[self.values])} came after {step.state}",
                f"make the agent finish {listing(need.state, 'or')} before the run ends",
                f"{step.state} must be followed by: {need.described()}",
                need.place,
            )
            yield with_unclear_status(breach, step[self.unclear])


def rules(machine: Machine) -> Iterator[Rule]:
    return (FollowedBy(machine, name, need) for name, _, needs in machine.having(KEY) for need in needs)
