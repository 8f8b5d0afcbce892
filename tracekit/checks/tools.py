"""A tool was called during a state that does not list it.

A stage meant for reading wrote something, say. Offer the model only the state's own tools, or add the tool.

Example:
    states: {analyze: {tools: [read_*]}}
    analyze (calls write_file)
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

KEY = RuleKey[tuple[str, ...]](State, "tools", NAMES, "The tools that may be called during it.")
CHECK = Check("forbidden-tool", [KEY.name], __doc__, identity="message")


class AllowedTools(Rule):
    def __init__(self, machine: Machine, name: str, entry: State, allowed: Sequence[str]) -> None:
        super().__init__(machine, Scope([name], Moment.CALL))
        self.allowed, self.place, self.tool = allowed, entry.places[KEY.name], self.ask(TOOL)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (tool := step[self.tool]) and not fits_any(tool, self.allowed):
            yield Breach(
                CHECK,
                f"Forbidden tool: {tool} was called during {step.state}",
                f"do not offer {tool} in {step.state}, or add it to `tools`",
                f"allowed during {step.state}: {listing(self.allowed) or 'no tool'}",
                self.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (AllowedTools(machine, *each) for each in machine.having(KEY))
