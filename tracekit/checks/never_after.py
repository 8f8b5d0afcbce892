"""A step came after a state that closes it off.

The agent changed or fetched something once it had been approved, answered or shipped. Make it do this earlier.

Example:
    states: {edit: {never_after: approve}}
    edit > approve > edit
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

KEY = RuleKey[tuple[Related, ...]](State, "never_after", Many(Section(Related, "state")), "What must not have succeeded earlier.")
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
