"""A run ended in failure: its last step failed or is a failure state, or its root span failed.

Every move may have been legal, and still the work was not done. Look at the error in the trace. If some failures
are expected, make this check a warning under `checks`.

Example:
    {verify: [pay], pay: [ship]}
    verify > pay!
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

CHECK = Check("failed-run", ["failure"], __doc__, is_outcome=True)


class FailedRun(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.RUN_END))
        self.outcome, self.failed = self.ask(OUTCOME), self.show(FAILED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.outcome] != "failed":
            return
        machine, state = self.machine, step.state
        if not state:
            cause = "the agent failed before any declared step"
        elif machine.profile(state).failure:
            cause = f"it ended in {state}"
        else:
            cause = f"{state} failed, and nothing followed" if step[self.failed] else f"the agent failed after {state}"
        yield Breach(
            CHECK,
            f"Failed run: {cause}",
            "look at the error in the trace; if failures are expected, set `failed-run: warning` in `checks`",
            place=machine.profile(state).place if state else machine.keys.place,
        )


def rules(machine: Machine) -> Iterator[Rule]:
    if machine.judges_endings:
        yield FailedRun(machine)
