"""A step that must run alone ran at the same time as another.

The two may have worked on the same thing at once. Turn off parallel tool calls for it, or take a lock.

Example:
    states: {deploy: {exclusive: true}}
    (migrate | deploy)
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.facts.own import ITSELF, OVERLAPS
from tracekit.facts.query import Facts, History, Query
from tracekit.facts.related import Running
from tracekit.facts.step import RunStep
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import SWITCH, RuleKey

KEY = RuleKey[bool](StateRuleKeys, "exclusive", SWITCH, "No other step may run at the same time.")
CHECK = Check("overlap", [KEY.name], __doc__, merges=True)


class Exclusive(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys) -> None:
        super().__init__(machine, replace(state_scope(machine, name, repeats=True), states=["*"]))
        self.subject, self.place, self.screen = name, entry.places[KEY.name], OVERLAPS
        self.step, self.own = self.ask(ITSELF), self.ask(Running(self._is_own))
        self.others = self.ask(Running(lambda step, history: not self._is_own(step, history)))

    def _is_own(self, step: RunStep, history: History) -> bool:
        return self.subject in self.machine.profile(step.state).names and self.applies_to(step, history)

    def restrict(self, condition: Query[bool], moment: Moment) -> None:
        """Other steps are still compared with those for which it holds."""
        self.applies = self.ask(condition)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        new, is_own = step[self.step], self.machine.is_any(step.state, [self.subject])
        is_own = is_own and (self.applies is None or step[self.applies])
        # The members of an exclusive group may overlap each other.
        own = {} if self.scope.group and is_own else step[self.own]
        if is_own and (other := _first_beside(new, chain(step[self.others], own))):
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
