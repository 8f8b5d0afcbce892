"""A step failed, and the run went on as if it had not.

What follows rests on a result that never came. Make the agent try again, stop or hand over. If going on is the
plan, name the next state in the failed state's `on_error`.

Example:
    {verify: [pay], pay: [ship]}
    verify! > pay > ship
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

CHECK = Check("ignored-failure", ["on_error"], __doc__, identity="move")


class IgnoredFailure(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.source, self.kind = self.ask(SOURCE), self.ask(TRANSITION_KIND)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, source = self.machine, step[self.source]
        if source and step[self.kind] == TransitionKind.PAST_FAILURE:
            before = machine.profile(source)
            failures = [move.to for move in before.moves if machine.profile(move.to).failure]
            ways = [f"{source} again", *before.on_error, *failures, *(move.to for move in machine.escapes)]
            yield Breach(
                CHECK,
                f"Ignored failure: {source} failed, and the run went on to {step.state}",
                f"retry or stop; if going on is intended, give {source} `on_error: [{step.state}]`",
                f"allowed after {source} fails: {listing(dict.fromkeys(ways))}",
                before.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    yield IgnoredFailure(machine)
