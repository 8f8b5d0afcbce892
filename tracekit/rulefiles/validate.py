"""Mistakes in rules whose keys each have the right shape."""

from tracekit.checks import exclusive, independent_of, max_silence, tools
from tracekit.checks.registry import CHECKS, OPTIONAL_CHECKS, RUN_CHECKS, optional_checks
from tracekit.conditions.names import OF_THE_STEP, PAYLOADS, REMEMBERED, SAID_NEXT, is_of, reference
from tracekit.rules.document import Problems
from tracekit.rules.keys import RuleFile
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits, is_pattern
from tracekit.wording import suggestion


def find_mistakes(machine: Machine, problems: Problems) -> None:
    keys = machine.keys
    for place, mistake in machine.resolve_names():
        problems.add(place, mistake)
    _named_mistakes(machine, problems)
    if keys.transitions is not None and not keys.transitions:
        problems.add(keys.places["transitions"], "`transitions` is empty; list the moves, or remove the key")
    for name in [] if machine.is_policy else machine.mentions:
        if not _is_declared(machine, name):
            advice = suggestion(name, [*machine.states, *machine.groups])
            problems.add(name.place, f"`{name}` is not a state of the table; {advice}")
    for name, entry in keys.states.items():
        for check in entry.checks.keys() - OPTIONAL_CHECKS.keys():
            problems.add(check.place, f"`{check}` cannot be set for one state; {suggestion(check, OPTIONAL_CHECKS)}")
        if entry.any_of and entry.all_of:
            problems.add(entry.places["all_of"], f"`{name}` has both `any_of` and `all_of`; put one group in the other")
        for key in ("match", "machine"):
            if key in entry.places and (entry.members or (key == "match" and is_pattern(name))):
                cause = f"`{key}` is for one state, and `{name}` stands for several"
                problems.add(entry.places[key], f"{cause}; move it to one")
        if entry.members and is_pattern(name):
            problems.add(name.place, f"a group cannot be called `{name}`; give it a name without *")
        holds_groups = name not in entry.members and any(member in machine.groups for member in entry.members)
        if holds_groups and name in machine.profile(name).groups:
            problems.add(name.place, f"the group `{name}` is inside itself; take it out of the groups that it holds")
    for condition in machine.definitions_of_steps:
        for path in condition.names:
            if reference(path).state or path.startswith("?"):
                shown = path.removeprefix(REMEMBERED).removeprefix("?")
                cause = f"`{shown}` is from another step, which only `when` and named rules can see"
                problems.add(condition.place, f"{cause}; use args or result")
    for name in keys.checks.keys() - CHECKS.keys() - keys.rules.keys():
        problems.add(name.place, f"unknown check `{name}`; {suggestion(name, [*CHECKS, *keys.rules])}")
    _gate_mistakes(machine, problems)


def _named_mistakes(machine: Machine, problems: Problems) -> None:
    keys = machine.keys
    for name in (*keys.let, *keys.remember):
        if not name.isidentifier() or name in (*PAYLOADS, *OF_THE_STEP):
            problems.add(name.place, f"`{name}` cannot be a name; use a word of your own, with letters, digits and _")
        elif name in keys.let and name in keys.remember:
            problems.add(name.place, f"`{name}` is in both `let` and `remember`; rename one")
    for name, rule in keys.rules.items():
        if name in CHECKS:
            problems.add(name.place, f"`{name}` is the name of a check; give the rule another")
        if rule.places.keys() <= {"for", "if", "message", "help", "severity"} and problems.is_empty:
            problems.add(name.place, f"the rule `{name}` asks for nothing; add `must`, or a key such as `requires`")
        if "for" in rule.places and not rule.states:
            problems.add(rule.places["for"], "`for` names no state; list some, or remove it to judge every step")
        if rule.condition and (is_of("result", rule.condition.names) or SAID_NEXT in rule.condition.names):
            for key in rule.places.keys() & {exclusive.KEY.name, independent_of.KEY.name, tools.KEY.name}:
                problems.add(
                    rule.places[key], f"`{key}` is judged before a step ends, so its `if` can name only arguments"
                )


def _is_declared(machine: Machine, name: str) -> bool:
    patterned = is_pattern(name) and any(fits(state, name) or is_pattern(state) for state in machine.states)
    return patterned or name in machine.groups or machine.profile(name).declared


def _gate_mistakes(machine: Machine, problems: Problems) -> None:
    gate = machine.keys.gate
    for name in gate.max_rate:
        if name in RUN_CHECKS or name in machine.keys.rules:
            is_off = machine.severity(name, rule_name=None if name in RUN_CHECKS else name) == "off"
            if OPTIONAL_CHECKS[name] not in optional_checks(machine) if name in OPTIONAL_CHECKS else is_off:
                problems.add(name.place, f"`{name}` is off, so it has no rate; turn it on, or take it out of the gate")
        elif name in CHECKS:
            problems.add(name.place, f"`{name}` is not found in runs, so it has no rate; take it out of the gate")
        elif not _is_declared(machine, name):
            advice = suggestion(name, [*machine.states, *machine.groups, *machine.keys.rules, *RUN_CHECKS])
            problems.add(name.place, f"`{name}` is neither a check nor a state; {advice}")
    if gate.min_coverage is not None and not any(machine.table.values()):
        problems.add(gate.places["min_coverage"], "there are no moves to cover; add `transitions`, or remove the key")
    if gate.confidence is not None and not 0.5 <= gate.confidence < 1:
        problems.add(gate.places["confidence"], "`confidence` is from 50% to below 100%; 95% is usual")


def idle_keys(keys: RuleFile) -> list[str]:
    """Notes on keys that can never give a finding."""
    if keys.transitions is not None or keys.final:
        return []
    places = (entry.places["max_silence"] for entry in keys.states.values() if entry.get(max_silence.KEY) is not None)
    return [f"{place}: `max_silence` is not checked, since without `final` no run is unfinished" for place in places]
