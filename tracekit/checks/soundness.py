"""Checks on the rules themselves, which need no run."""

from collections.abc import Iterator

from msgspec import Struct

from tracekit.checks import unknown_name
from tracekit.checks.rule import Breach, Check
from tracekit.checks.table_faults import Shortcut, cut_off, endless_loops, shortcuts, traps
from tracekit.checks.table_graph import TableGraph
from tracekit.model import Place, Severity
from tracekit.rules.machine import Machine
from tracekit.wording import listing

_DEFAULTS: dict[str, Severity] = {"unbounded-loop": "warning"}


class TableFault(Struct, frozen=True):
    """A finding about the rules."""

    check: str
    severity: Severity
    state: str
    breach: Breach
    place: Place
    path: list[str]


def faults_in(machines: list[Machine]) -> list[TableFault]:
    """The faults of these rules and of those nested in them. A file that several of them use is reported once."""
    found: dict[tuple[str, str, Place], TableFault] = {}
    for outer in machines:
        for rules in outer.family:
            for state, breach, path in _breaches(rules):
                name = breach.check.name
                severity = rules.severity(name, outer.severity(name, _DEFAULTS.get(name, "error")))
                if severity != "off":
                    fault = TableFault(name, severity, str(state), breach, breach.place or rules.keys.place, path)
                    found.setdefault((name, breach.message, fault.place), fault)
    return sorted(found.values(), key=lambda fault: (fault.place.file, fault.place.line or 0, fault.state))


def _breaches(rules: Machine) -> Iterator[tuple[str, Breach, list[str]]]:
    yield from ((name, breach, []) for name, breach in unknown_name.breaches(rules))
    if rules.is_policy:
        return  # Every move is legal, so there is no table to be at fault.
    graph = TableGraph(rules)
    for states in cut_off(graph):
        yield states[0], unreachable_state(rules, states), []
    trapped: set[str] = set()
    for states in traps(graph):
        trapped.update(states)
        yield states[0], dead_end(rules, states), []
    for loop in endless_loops(graph):
        if loop[0] not in trapped or rules.severity(DEAD_END.name) == "off":
            yield loop[0], unbounded_loop(rules, loop), loop
    for shortcut in shortcuts(graph):
        yield shortcut.state, bypass(shortcut), shortcut.path


def unreachable_state(rules: Machine, states: list[str]) -> Breach:
    """The table has a state that no run can get to.

    Its rules never apply, and a run that does go there is reported as illegal. Most often a name is misspelt, or a move
    is missing. Add a move to it, list it in `initial`, or remove it. States that can be reached only through it are
    named in the same finding.

    Example:
        transitions:
          draft: [send]
          review: [send]   # nothing leads to review
    """
    state, *behind = states
    return Breach(
        UNREACHABLE_STATE,
        f"Unreachable state: no run can get to {state}" + (f", nor to {listing(behind, 'or')}" if behind else ""),
        f"check the spelling of the moves meant for {state}; else add one, list it in `initial`, or remove it",
        f"a run starts with: {listing(rules.targets(None)) or 'nothing'}",
        rules.profile(state).place,
    )


def dead_end(rules: Machine, states: list[str]) -> Breach:
    """The table has a state from which no final state or failure state can be reached.

    Every run that gets there is unfinished or illegal, whatever the agent does. Give the state a move that leads on,
    or add it to `final`. Rules with no final state have no dead ends, since a run may stop anywhere.

    Example:
        final: send
        transitions:
          draft: [send, hold]   # nothing follows hold
    """
    return Breach(
        DEAD_END,
        f"Dead end: no way to an ending from {listing(states, 'or')}",
        f"check the spelling of {states[0]}; else give it a move that leads on, or add it to `final`",
        f"a run ends with: {listing(rules.final)}",
        rules.profile(states[0]).place,
    )


def unbounded_loop(rules: Machine, loop: list[str]) -> Breach:
    """The table has a loop that no limit bounds.

    An agent can repeat it forever without breaking a rule. Put `max` on one of its moves, `max_visits` on one of its
    states or `max_retries` on its failure state, or set `limits`. Loops that share a state are one finding, and moves
    inside a group are not a loop. This is a warning unless `checks` says otherwise.

    Example:
        transitions:
          draft: [review]
          review: [draft, send]   # bound it with {to: draft, max: 3}
    """
    failure = next((state for state in loop if rules.profile(state).failure), None)
    limit = f"give {failure} `max_retries`" if failure else f"give {loop[0]} `max_visits`"
    return Breach(
        UNBOUNDED_LOOP,
        f"Unbounded loop: {_trail(loop)}",
        f"put `max` on one of these moves, {limit}, or set `steps` in `limits`",
        place=rules.profile(loop[-2]).place,
    )


def bypass(shortcut: Shortcut) -> Breach:
    """The table has a path to a state that skips its prerequisite.

    The rules contradict each other: a run on that path makes only legal moves, and still breaks `requires`. A path on
    which the prerequisite fails counts too. Remove the shortcut. Or accept both ways with a nested list, as in
    `requires: [[verify, fast_track]]`. A prerequisite in the state's own group is left to `lint`, as are `same` and
    `since`.

    Example:
        transitions:
          intake: [verify, fast_track]
          verify: [pay]
          fast_track: [pay]   # gets to pay without verify
        states:
          pay: {requires: verify}
    """
    state, needed, path = shortcut
    names = listing(needed.state, "or")
    return Breach(
        BYPASS,
        f"Bypass: {_trail(path)} gets to {state} with no success of {names}",
        f"lead this path through {names}, remove one of its moves, or loosen `requires`",
        f"{state} requires: {names}",
        needed.place,
    )


def _trail(states: list[str]) -> str:
    shown = states if len(states) <= 16 else [*states[:7], f"({len(states) - 14:,} more)", *states[-7:]]
    return " -> ".join(shown)


UNREACHABLE_STATE = Check("unreachable-state", ["transitions"], unreachable_state.__doc__)
DEAD_END = Check("dead-end", ["transitions", "final"], dead_end.__doc__)
UNBOUNDED_LOOP = Check("unbounded-loop", ["max", "max_visits", "max_retries", "limits"], unbounded_loop.__doc__)
BYPASS = Check("bypass", ["requires"], bypass.__doc__)
TABLE_CHECKS = (UNREACHABLE_STATE, DEAD_END, UNBOUNDED_LOOP, BYPASS, unknown_name.CHECK)
