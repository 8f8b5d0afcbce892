"""A step's own data lacks a field that it must have, or the field is empty.

A handoff with no next step, or a result with no evidence, leaves the next worker guessing. Make the field required
in the tool's schema.

Example:
    states: {handoff: {fields: [progress, remaining]}}
    handoff (with progress only)
"""

from collections.abc import Iterator, Sequence

from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.conditions.names import is_of
from tracekit.facts.own import IsEmpty
from tracekit.facts.query import Facts
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import FIELDS, RuleKey
from tracekit.wording import listing

KEY = RuleKey[tuple[str, ...]](StateRuleKeys, "fields", FIELDS, "Fields that must be in the step's data and not empty.")
CHECK = Check("missing-field", [KEY.name], __doc__, identity="message")


class RequiredFields(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, paths: Sequence[str]) -> None:
        super().__init__(machine, state_scope(machine, name, Moment.of(paths), repeats=True))
        self.needed, self.place = entry.get(KEY) or (), entry.places[KEY.name]
        self.provisional = len(paths) < len(self.needed)
        self.empty = [self.ask(IsEmpty(path)) for path in paths]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if missing := [path for query in self.empty if (path := step[query])]:
            message = f"Missing field: {step.state} has no {listing(missing, 'or')}"
            rule = f"{step.state} needs: {listing(self.needed)}"
            yield Breach(CHECK, message, "make the agent fill in every field", rule, self.place, absent=True)


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, paths in machine.having(KEY):
        yield RequiredFields(machine, name, entry, paths)
        if is_of("result", paths):  # A guard need not wait for the result to refuse a step that lacks another field.
            yield RequiredFields(machine, name, entry, [path for path in paths if not is_of("result", [path])])
