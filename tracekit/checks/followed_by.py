"""A step was never followed by a success of the state that must come after it.

Something was left untested, unreleased or unrecorded. A paused run owes nothing yet. Make the agent do it before
it ends.

Example:
    states: {edit: {followed_by: test}}
    edit > test > edit
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.checks import by, illegal_start, ignored_failure, illegal_transition
from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope, move_scope, state_scope
from tracekit.conditions.condition import Condition
from tracekit.conditions.names import ARGS_GAP, is_of, reference
from tracekit.facts.amounts import CountExceeds, Lasted, Silence, Spent
from tracekit.facts.conditions import holds, inputs
from tracekit.facts.own import ACTOR, BESIDE, CLAIMED, EVENT, FAILED, LEFT_OWING, OUTCOME, OWED, RETRIED, SOURCE, SOURCE_FAILED, STATE, TOOL, TRANSITION_KIND, WAS, Attribute, Enters, IsEmpty, ListOf, ValueAt, values_at
from tracekit.facts.query import Computed, Facts, Fold, History
from tracekit.facts.related import Next, Previous, Running
from tracekit.facts.step import Key, RunStep
from tracekit.model import MILLISECOND, Place
from tracekit.rules.document import Name
from tracekit.rules.keys import Limits, Move, Related, State
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any
from tracekit.rules.shapes import CONDITION, COUNT, DOLLARS, DURATION, FIELDS, NAMES, STATES, SWITCH, Many, RuleKey, Section, key
from tracekit.rules.transitions import TransitionKind
from tracekit.wording import count, duration, listing, money, nearest, values_of

KEY = RuleKey[tuple[Related, ...]](State, "followed_by", Many(Section(Related, "state")), "What must succeed later in the run.")
CHECK = Check("missing-follow-up", [KEY.name], __doc__, identity="rule", merges=True)


class FollowedBy(Rule):
    def __init__(self, machine: Machine, name: str, need: Related) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.FINISH, repeats=True))
        self.need, self.next, self.values = need, self.ask(Next(need.state, need.same)), self.show(values_at(need.same))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        need, found = self.need, step[self.next]
        if found == "unknown":
            yield not_recorded(step.state, KEY.name, need.place, need.same, step[self.values])
        elif found == "none":
            yield Breach(
                CHECK,
                f"Missing follow-up: no successful {need.described(step[self.values])} came after {step.state}",
                f"make the agent finish {listing(need.state, 'or')} before the run ends",
                f"{step.state} must be followed by: {need.described()}",
                need.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (FollowedBy(machine, name, need) for name, _, needs in machine.having(KEY) for need in needs)
