"""A step lasted longer than its `timeout`.

A tool hung, or a person was kept waiting. Put a deadline on the call, or raise the limit.

Example:
    states: {fetch: {timeout: 30s}}
    fetch (lasts 2 minutes)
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

KEY = RuleKey[int](State, "timeout", DURATION, "How long one step may last.")
CHECK = Check("timeout", [KEY.name], __doc__)


class Timeout(Rule):
    def __init__(self, machine: Machine, name: str, entry: State, most: int) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.LENGTH))
        self.most, self.place, self.lasted = most, entry.places[KEY.name], self.ask(Lasted(most, self.scope.group))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (lasted := step[self.lasted]) is None:
            yield not_recorded(step.state, KEY.name, self.place, ["time"])
        elif lasted:
            what = self.scope.group or step.state
            took, over, most = (duration(time / MILLISECOND) for time in (lasted, lasted - self.most, self.most))
            hint = "put a deadline on it in the agent, or raise `timeout`"
            yield Breach(CHECK, f"Timeout: {what} took {took}, {over} too long", hint, f"{what} may take {most}", self.place)


def rules(machine: Machine) -> Iterator[Rule]:
    return (Timeout(machine, *each) for each in machine.having(KEY))
