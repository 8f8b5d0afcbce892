"""A run visited a state, or made a move, more often than it may.

The agent is in a loop, repeats finished work, or entered a state that is forbidden. Retries do not count. Give it a way
out of the loop, or raise the limit.

Example:
    transitions: {draft: [review], review: [send, {to: draft, max: 1}]}
    draft > review > draft > review > draft
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Rule, Scope, move_scope
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.own import RETRIED, SOURCE, STATE, Enters
from tracekit.facts.query import Computed, Facts
from tracekit.model import Place
from tracekit.rules.keys import Move, StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import COUNT, RuleKey

KEY = RuleKey[int](
    StateRuleKeys, "max_visits", COUNT, "How often a run may visit the state, not counting retries. With 0, never."
)
CHECK = Check("visit-limit", [KEY.name, "max"], __doc__)


class MaxVisits(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, most: int) -> None:
        def is_counted(state: str, retried: str | None, enters: bool) -> bool:
            return retried is None and enters and (bool(group) or machine.profile(state).is_strictest(entry, KEY))

        group = name if name in machine.groups else None
        super().__init__(machine, Scope([name], where=[Computed(is_counted, STATE, RETRIED, Enters(name))]))
        self.group, self.most, self.place = group, most, entry.places[KEY.name]
        self.exceeds = self.ask(CountExceeds(most, per=None if group else "state"))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.exceeds]:
            what = self.group or step.state
            yield _breach(what, self.most, self.place, once=what)


class MaxMoves(Rule):
    def __init__(self, machine: Machine, move: Move, most: int) -> None:
        super().__init__(machine, move_scope(machine, move))
        self.most, self.place = most, move.places["max"]
        self.exceeds, self.source = self.ask(CountExceeds(most)), self.show(SOURCE)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.exceeds]:
            yield _breach(f"{step[self.source] or 'the start'} -> {step.state}", self.most, self.place, once="move")


def _breach(what: str, most: int, place: Place, once: str) -> Breach:
    if most == 0:
        words = f"Forbidden step: {what}", "take it away from the agent, or raise the limit", f"{what} is never allowed"
    else:
        words = (
            f"Too many visits: {what} came up {most + 1:,} times",
            "give the agent a way out of the loop, or raise the limit",
            f"{what} is allowed {'once' if most == 1 else f'{most:,} times'} in a run",
        )
    return Breach(CHECK, *words, place, once=once)


def rules(machine: Machine) -> Iterator[Rule]:
    yield from (MaxMoves(machine, move, move.max) for move in machine.all_moves if move.max is not None)
    yield from (MaxVisits(machine, *each) for each in machine.having(KEY))
