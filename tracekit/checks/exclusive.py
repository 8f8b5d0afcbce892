"""A step that must run alone ran at the same time as another.

The two may have worked on the same thing at once. Turn off parallel tool calls for it, or take a lock.

Example:
    states: {deploy: {exclusive: true}}
    (migrate | deploy)
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from tracekit.checks.rule import Breach, Check, Rule, state_scope
from tracekit.facts.own import ITSELF, OVERLAPS
from tracekit.facts.query import Facts
from tracekit.facts.related import Running
from tracekit.facts.step import RunStep
from tracekit.rules.keys import State
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import SWITCH, RuleKey

KEY = RuleKey[bool](State, "exclusive", SWITCH, "No other step may run at the same time.")
CHECK = Check("overlap", [KEY.name], __doc__, merges=True)


class Exclusive(Rule):
    def __init__(self, machine: Machine, name: str, entry: State) -> None:
        super().__init__(machine, state_scope(machine, name, repeats=True)._replace(states=["*"]))
        self.place, self.step, self.screen = entry.places[KEY.name], self.ask(ITSELF), OVERLAPS
        self.is_own: Callable[[RunStep], bool] = lambda step: name in machine.profile(step.state).names
        self.own, self.others = self.ask(Running(self.is_own)), self.ask(Running(lambda step: not self.is_own(step)))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        new = step[self.step]
        # The members of an exclusive group may overlap each other.
        own = {} if self.scope.group and self.is_own(new) else step[self.own]
        if self.is_own(new) and (other := _first_beside(new, chain(step[self.others], own))):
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
