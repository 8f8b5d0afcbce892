"""Mistakes in rules whose keys each have the right shape."""

from tracekit.checks import max_silence
from tracekit.checks.registry import CHECKS, RUN_CHECKS
from tracekit.conditions.names import reference
from tracekit.rules.document import Problems
from tracekit.rules.keys import RuleFile
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits, is_pattern
from tracekit.wording import suggestion


def find_mistakes(machine: Machine, problems: Problems) -> None:
    keys = machine.keys
    if keys.transitions is not None and not keys.transitions:
        problems.add(keys.places["transitions"], "`transitions` is empty; list the moves, or remove the key")
    for name in [] if machine.is_policy else machine.mentions:
        if not _is_declared(machine, name):
            advice = suggestion(name, [*machine.states, *machine.groups])
            problems.add(name.place, f"`{name}` is not a state of the table; {advice}")
    for name, entry in keys.states.items():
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
    early = [(entry.match, entry.places["match"]) for entry in keys.states.values() if entry.match]
    early += [(keys.trace.error_when, keys.trace.places["error_when"])] if keys.trace.error_when else []
    for condition, place in early:
        for path in condition.names:
            if reference(path).state:
                problems.add(place, f"`{path}` is from another step, which only `when` can see; use args or result")
    for name in keys.checks.keys() - CHECKS.keys():
        problems.add(name.place, f"unknown check `{name}`; {suggestion(name, CHECKS)}")
    _gate_mistakes(machine, problems)


def _is_declared(machine: Machine, name: str) -> bool:
    patterned = is_pattern(name) and any(fits(state, name) or is_pattern(state) for state in machine.states)
    return patterned or name in machine.groups or machine.profile(name).declared


def _gate_mistakes(machine: Machine, problems: Problems) -> None:
    gate = machine.keys.gate
    for name in gate.max_rate:
        if name in RUN_CHECKS:
            if machine.severity(name) == "off":
                problems.add(name.place, f"`{name}` is off, so it has no rate; turn it on, or take it out of the gate")
        elif name in CHECKS:
            problems.add(name.place, f"`{name}` is not found in runs, so it has no rate; take it out of the gate")
        elif not _is_declared(machine, name):
            advice = suggestion(name, [*machine.states, *machine.groups, *RUN_CHECKS])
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
