"""A run stopped in a state that is not final.

The agent gave up or answered early, its process died, or the trace was exported while it ran. Find out why it
stopped, or add the state to `final`. For an export of a time window, set `trace.edge`.

Example:
    {verify: [pay], pay: [ship]}
    verify > [pay]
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

CHECK = Check("unfinished-run", ["final"], __doc__, edge="end", is_outcome=True)


class UnfinishedRun(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.RUN_END))
        self.outcome, self.owed = self.ask(OUTCOME), self.show(OWED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.outcome] != "unfinished":
            return
        machine, state = self.machine, step.state
        if not state:
            hint = "the agent ended without doing the work"
        elif owed := step[self.owed]:
            hint = f"{listing(owed, 'and')} must succeed too"
        elif machine.profile(state).final:
            hint = f"{state} began and never ended; look for a crash, or a lost record"
        elif (way := machine.route(state, machine.final)) is None:
            hint = f"if a run may end here, add {state} to `final`"
        else:
            following = listing(way[:1] or machine.targets(state), "or")
            hint = f"it never went on to {following}; if it may end here, add {state} to `final`"
        message = f"Unfinished run: it stopped at {state}" if state else "Unfinished run: it took no declared step"
        place = machine.keys.places.get("final", machine.profile(state).place if state else machine.keys.place)
        yield Breach(CHECK, message, hint, f"a run ends with: {listing(machine.final)}", place)


def rules(machine: Machine) -> Iterator[Rule]:
    if machine.judges_endings:
        yield UnfinishedRun(machine)
