"""The list of rules. Importing it also adds their keys to the rule file."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from tracekit.checks import (
    broken_chain,
    by,
    cut_off,
    exclusive,
    failed_run,
    fields,
    followed_by,
    ignored_failure,
    illegal_start,
    illegal_transition,
    incomplete_input,
    independent_of,
    invalid_arguments,
    invented_id,
    limits,
    lost_result,
    match,
    max_retries,
    max_silence,
    max_visits,
    must,
    never_after,
    no_progress,
    once_per,
    requires,
    timeout,
    tools,
    unfinished_run,
    unknown_state,
    unknown_tool,
    unreadable_record,
    when,
)
from tracekit.checks.rule import Check, Moment, Rule, is_on
from tracekit.checks.soundness import TABLE_CHECKS
from tracekit.facts.conditions import Holds, may_hold
from tracekit.facts.query import Computed, Query
from tracekit.model import Severity
from tracekit.rules.keys import NamedRule
from tracekit.rules.machine import Machine, per_machine
from tracekit.rules.paths import named_paths


class RuleModule(Protocol):
    CHECK: Check

    def rules(self, machine: Machine) -> Iterable[Rule]: ...


# A step's findings are listed in this order, and a guard refuses a step with the first.
_MODULES: Sequence[RuleModule] = [
    illegal_start,
    illegal_transition,
    unknown_state,
    ignored_failure,
    broken_chain,
    requires,
    followed_by,
    never_after,
    once_per,
    exclusive,
    when,
    match,
    by,
    independent_of,
    fields,
    tools,
    max_retries,
    max_visits,
    timeout,
    max_silence,
    limits,
    unfinished_run,
    failed_run,
    no_progress,
    lost_result,
    unknown_tool,
    invalid_arguments,
    cut_off,
    invented_id,
]
RUN_CHECKS = {module.CHECK.name: module.CHECK for module in _MODULES} | {must.CHECK.name: must.CHECK}
CHECKS = RUN_CHECKS | {check.name: check for check in (unreadable_record.CHECK, incomplete_input.CHECK, *TABLE_CHECKS)}
OPTIONAL_CHECKS = {name: check for name, check in RUN_CHECKS.items() if check.default == "off"}


def optional_checks(machine: Machine) -> list[Check]:
    """Those that these rules, or those nested in them, turn on."""
    return [check for check in OPTIONAL_CHECKS.values() if any(is_on(check, each) for each in machine.family)]


@per_machine
def data_paths(machine: Machine) -> list[str]:
    """All the paths to read."""
    own = (path for check in optional_checks(machine) for path in check.reads)
    return list(dict.fromkeys([*named_paths(machine), *own]))


def severity_of(check: str, machine: Machine, rule_name: str | None, state: str | None) -> Severity:
    return machine.severity(check, CHECKS[check].default if check in CHECKS else "error", rule_name, state)


@per_machine
def rules_of(machine: Machine) -> list[Rule]:
    rules = [rule for module in _MODULES for rule in module.rules(machine)]
    shared: dict[str, Holds] = {}  # Several rules often have the same `if`, which is then evaluated once.
    for name, entry in machine.keys.rules.items():
        applies = (
            shared.setdefault(entry.condition.source, Holds(machine, entry.condition)) if entry.condition else None
        )
        rules += _parts_of(machine, str(name), entry, applies)
    return rules


def _parts_of(machine: Machine, name: str, entry: NamedRule, applies: Holds | None) -> list[Rule]:
    """A named rule is made of the rules that its keys would give in an entry of `states`."""
    if machine.severity(must.CHECK.name, rule_name=name) == "off" and (entry.severity or name in machine.keys.checks):
        return []
    modules = (module for module in _MODULES if not entry.places.keys().isdisjoint(module.CHECK.keys))
    parts = [rule for module in modules for rule in module.rules(machine.only(name, entry))]
    if applies:
        moment = Moment.of(applies.condition.names)
        parts = [rule for rule in parts if moment is Moment.BEGIN or not rule.provisional]
        for rule in parts:
            rule.restrict(Computed(bool, applies), moment)
    parts.append(must.Must(machine, name, entry, applies))
    for rule in parts:
        rule.name = name
        if applies and rule.scope.moment in (Moment.BEGIN, Moment.RESULT, Moment.END, Moment.REPLY):
            rule.screen = rule.screen or may_hold(applies.condition)
        rule.reword(message=entry.message, help=entry.help)
    return parts


def asks(machine: Machine, kind: type[Query[object]]) -> bool:
    """Whether any rule, in a nested machine too, has a query of this kind."""
    return any(
        isinstance(query, kind) for each in machine.family for rule in rules_of(each) for query in rule.queries()
    )
