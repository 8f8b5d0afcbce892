"""A step that must run alone ran at the same time as another.

The two may have worked on the same thing at once. Turn off parallel tool calls for it, or take a lock.

Example:
    states: {deploy: {exclusive: true}}
    (migrate | deploy)
"""

from collections.abc import Iterable, Iterator
from itertools import chain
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
from tracekit.facts.own import ITSELF, OVERLAPS

KEY = RuleKey[bool](State, "exclusive", SWITCH, "No other step may run at the same time.")
CHECK = Check("overlap", [KEY.name], __doc__, merges=True)


class Exclusive(Rule):
    def __init__(self, machine: Machine, name: str, entry: State) -> None:
        super().__init__(machine, state_scope(machine, name, repeats=True)._replace(states=["*"]))
        self.place, self.step, self.screen = entry.places[KEY.name], self.ask(ITSELF), OVERLAPS
        self.is_own = lambda step: name in machine.profile(step.state).names
        self.own, self.others = self.ask(Running(self.is_own)), self.ask(Running(lambda step: not self.is_own(step)))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        new = step[self.step]
        # The members of an exclusive group may overlap each other.
        own = {} if self.scope.group and self.is_own(new) else step[self.own]
        if self.is_own(new) and (other := _first_beside(new, chain(step[self.others], own))):
            yield self._breach(new, other)
        # Any between these two has overlapped one of them, and has its finding.
        for running in filter(None, [_first_beside(new, own), _first_beside(new, reversed(own))]):
            yield self._breach(running, new)

    def _breach(self, own: RunStep, other: RunStep) -> Breach:
        message = f"Overlap: {own.state} ran at the same time as {other.state}"
        hint = f"make the agent call {own.state} by itself"
        return Breach(CHECK, message, hint, f"{own.state} is exclusive", self.place, step=own)


def _first_beside(new: RunStep, running: Iterable[RunStep]) -> RunStep | None:
    """A step does not overlap what lies inside it, so the innermost steps are compared, and the outermost."""
    return next((each for each in running if not ((each.holds or new.holds) and (each.nested or new.nested))), None)


def rules(machine: Machine) -> Iterator[Rule]:
    return (Exclusive(machine, name, entry) for name, entry, is_on in machine.having(KEY) if is_on)
