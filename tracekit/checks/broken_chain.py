"""An event's `from` is not where the run was.

Events were lost, or two runs share an id. What happened in the gap is unknown, so the gap is not judged. Check
that every move is logged, and that each run has an id of its own.

Example:
    {"from": "verify", "to": "pay"}
    {"from": "pack", "to": "ship"}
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

CHECK = Check("broken-chain", [], __doc__, identity="move")


class BrokenChain(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.was, self.claimed = self.ask(WAS), self.ask(CLAIMED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if was := step[self.was]:
            message = f"Broken chain: the run was at {was}, but this event comes from {step[self.claimed]}"
            yield Breach(CHECK, message, "look for lost events, or for two runs that share an id")


def rules(machine: Machine) -> Iterator[Rule]:
    yield BrokenChain(machine)
