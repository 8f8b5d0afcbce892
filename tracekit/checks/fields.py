"""A step's own data lacks a field that it must have, or the field is empty.

A handoff with no next step, or a result with no evidence, leaves the next worker guessing. Make the field required
in the tool's schema.

Example:
    states: {handoff: {fields: [progress, remaining]}}
    handoff (with progress only)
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

KEY = RuleKey[tuple[str, ...]](State, "fields", FIELDS, "Fields that the step's own data must have, not empty.")
CHECK = Check("missing-field", [KEY.name], __doc__, identity="message")


class RequiredFields(Rule):
    def __init__(self, machine: Machine, name: str, entry: State, paths: Sequence[str]) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.of(paths), repeats=True))
        self.needed, self.place = entry.get(KEY) or (), entry.places[KEY.name]
        self.provisional = len(paths) < len(self.needed)
        self.empty = [self.ask(IsEmpty(path)) for path in paths]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if missing := [path for query in self.empty if (path := step[query])]:
            message = f"Missing field: {step.state} has no {listing(missing, 'or')}"
            rule = f"{step.state} needs: {listing(self.needed)}"
            yield Breach(CHECK, message, "make the agent fill in every field", rule, self.place, absent=True)


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, paths in machine.having(KEY):
        yield RequiredFields(machine, name, entry, paths)
        if is_of("result", paths):  # A guard need not wait for the result to refuse a step that lacks another field.
            yield RequiredFields(machine, name, entry, [path for path in paths if not is_of("result", [path])])
