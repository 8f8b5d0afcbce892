"""A run visited a state that the rules do not declare.

The agent did something that nobody planned for, or a name differs between the trace and the rules. The step is
passed over, so the moves around it are still judged. Add the state to the table, map it with `trace.rename`, or
list it in `trace.ignore`.

Example:
    {verify: [pay], pay: [ship]}
    verify > gift > pay > ship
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

CHECK = Check("unknown-state", ["transitions"], __doc__)


class UnknownState(Rule):
    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, state = self.machine, step.state
        close = nearest(state, machine.states)
        yield Breach(
            CHECK,
            f"Unknown state: {state}",
            f"if it is {close}, set `rename: {{{state}: {close}}}` in `trace`"
            if close
            else f"add it to the table, or set `ignore: [{state}]` in `trace` if it is no part of the process",
            f"declared: {listing(machine.states)}",
            machine.keys.places.get("transitions"),
        )


def rules(machine: Machine) -> Iterator[Rule]:
    yield UnknownState(machine, Scope(moment=Moment.UNDECLARED))
