"""A step was done by someone who may not do it, or who also did the step that it must be independent of.

An approval does not count if it comes from the wrong party, or from the author. A step's actor is its `actor` field, or
the agent around its span. Route the step to the right actor.

Example:
    states: {review: {independent_of: implement}}
    implement (by builder) > review (by builder)
"""

from collections.abc import Iterator, Sequence

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Rule, Scope, move_scope, state_scope
from tracekit.facts.own import ACTOR
from tracekit.facts.query import Facts
from tracekit.model import Place
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any
from tracekit.rules.shapes import NAMES, RuleKey
from tracekit.wording import listing

KEY = RuleKey[tuple[str, ...]](StateRuleKeys, "by", NAMES, "Who may do it.")
CHECK = Check("wrong-actor", [KEY.name, "independent_of"], __doc__, identity="rule", merges=True)


class By(Rule):
    def __init__(self, machine: Machine, scope: Scope, allowed: Sequence[str], place: Place) -> None:
        super().__init__(machine, scope)
        self.allowed, self.place, self.actor = allowed, place, self.ask(ACTOR)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (actor := step[self.actor]) is None:
            yield not_recorded(step.state, KEY.name, self.place, ["actor"])
        elif not fits_any(actor, self.allowed):
            yield Breach(
                CHECK,
                f"Wrong actor: {step.state} was done by {actor}",
                f"hand {step.state} to {listing(self.allowed, 'or')}, or add {actor} to `by`",
                f"allowed by: {listing(self.allowed)}",
                self.place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, allowed in machine.having(KEY):
        if allowed:
            yield By(machine, state_scope(machine, name, repeats=True), allowed, entry.places[KEY.name])
    yield from (
        By(machine, move_scope(machine, move), move.by, move.places[KEY.name]) for move in machine.all_moves if move.by
    )
