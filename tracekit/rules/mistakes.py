"""Mistakes in rules whose keys each have the right shape."""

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
        patterned = is_pattern(name) and any(fits(state, name) or is_pattern(state) for state in machine.states)
        if not (patterned or name in machine.groups or machine.profile(name).declared):
            advice = suggestion(name, [*machine.states, *machine.groups])
            problems.add(name.place, f"`{name}` is not a state of the table; {advice}")
    for name, entry in keys.states.items():
        if entry.any_of and entry.all_of:
            problems.add(entry.places["all_of"], f"`{name}` has both `any_of` and `all_of`; put one group in the other")
        for key in ("match", "machine"):
            if key in entry.places and (entry.members or (key == "match" and is_pattern(name))):
                problems.add(
                    entry.places[key], f"`{key}` is for one state, and `{name}` stands for several; move it to one"
                )
        if entry.members and is_pattern(name):
            problems.add(name.place, f"a group cannot be called `{name}`; give it a name without *")
        if (
            any(
                member in machine.groups and member != name and name in machine.profile(name).groups
                for member in entry.members
            )
            and name not in entry.members
        ):
            problems.add(name.place, f"the group `{name}` is inside itself; take it out of the groups that it holds")
    early = [(entry.match, entry.places["match"]) for entry in keys.states.values() if entry.match]
    early += [(keys.trace.error_when, keys.trace.places["error_when"])] if keys.trace.error_when else []
    for condition, place in early:
        for path in condition.names:
            if reference(path).state:
                problems.add(place, f"`{path}` is from another step, which only `when` can see; use args or result")


def idle_keys(keys: RuleFile) -> list[str]:
    """Notes on keys that can never give a finding."""
    if keys.transitions is not None or keys.final:
        return []
    places = (entry.places["max_silence"] for entry in keys.states.values() if entry.max_silence is not None)
    return [f"{place}: `max_silence` is not checked, since without `final` no run is unfinished" for place in places]
