"""A `match` that needs arguments cannot be judged on a call that recorded none, or only their beginning."""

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
from tracekit.checks.not_recorded import CHECK as NOT_RECORDED

CHECK = NOT_RECORDED


class MatchNeedsArguments(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MATCH))
        self.gap = self.ask(ValueAt(ARGS_GAP))
        self.matches = [
            (state, condition, self.ask(values_at([str(reference(name).path) for name in condition.names])))
            for state, condition in machine.matches.items()
        ]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for state, condition, values in self.matches:
            if condition.holds(*step[values]):
                return
            if is_of("args", condition.names) and condition.holds_without_args(*step[values]) is None:
                is_cut = step[self.gap] == "cut"
                yield Breach(
                    CHECK,
                    f"Not recorded: {step.state} has {'only a part of its' if is_cut else 'no'} arguments, so it may be {state}",
                    "raise the limit on an attribute's length" if is_cut else "make the instrumentation record the tools' arguments",
                    "`match` cannot be judged without it",
                    condition.place,
                    once="arguments",
                )
                return


def rules(machine: Machine) -> Iterator[Rule]:
    if any(is_of("args", condition.names) for condition in machine.matches.values()):
        yield MatchNeedsArguments(machine)
