"""A run began in a state that is not initial.

Whatever should have come first did not happen, or was not recorded. Make the agent start at the beginning, or add
the state to `initial`. If an export cut the run's head off, set `trace.edge`.

Example:
    {verify: [pay], pay: [ship]}
    pay > ship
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

CHECK = Check("illegal-start", ["initial"], __doc__, edge="start")


class IllegalStart(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.source, self.beside = self.ask(SOURCE), self.ask(BESIDE)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, state = self.machine, step.state
        if step[self.source] is None:
            yield Breach(
                CHECK,
                f"Illegal start: {state}",
                skip_hint(machine, None, state, step[self.beside]) or f"start with one of those, or add {state} to `initial`",
                f"a run starts with: {listing(machine.targets(None))}",
                machine.initial[0].place if machine.initial else machine.keys.place,
            )


def skip_hint(machine: Machine, source: str | None, state: str, beside: str | None) -> str | None:
    if beside is not None:
        return f"{state} ran at the same time as {beside}; it must wait for it"
    skipped = machine.route(source, [state])
    return f"{listing(skipped, 'and')} {'was' if len(skipped) == 1 else 'were'} skipped" if skipped else None


def rules(machine: Machine) -> Iterator[Rule]:
    yield IllegalStart(machine)
