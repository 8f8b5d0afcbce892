"""A rule file with its defaults filled in, ready to answer questions about states and moves."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, wraps
from os import PathLike
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from tracekit.conditions.condition import Condition
from tracekit.conditions.functions import DERIVED
from tracekit.conditions.names import CONVERSATION, reference
from tracekit.conditions.resolve import Definitions
from tracekit.model import Outcome, Place, Severity
from tracekit.rules.document import Name
from tracekit.rules.keys import ANYWHERE, Move, NamedRule, RuleFile, State, StateRuleKeys
from tracekit.rules.patterns import fits, fits_any, is_pattern, renamed
from tracekit.rules.shapes import Keys, RuleKey, StateName, T

FAILURE_NAMES = ("failed", "failure", "error")


class StateProfile(Struct, frozen=True):
    """All that the rules say of one state."""

    names: frozenset[str]
    """The names and patterns of the file that fit it."""
    groups: tuple[str, ...]
    """The groups that it is in, the innermost first."""
    declared: bool
    initial: bool
    final: bool
    failure: bool
    moves: tuple[Move, ...]
    entries: Mapping[Name, State]
    place: Place
    """Where its moves are listed, or else where it is first named."""

    @property
    def on_error(self) -> list[Name]:
        return [target for entry in self.entries.values() for target in entry.on_error]

    def is_strictest(self, entry: StateRuleKeys, limit: RuleKey[int], groups: bool = False) -> bool:
        """Of several entries of `states` that set a limit, only the lowest counts. A named rule always does."""
        return isinstance(entry, NamedRule) or self.strictest(limit, groups) is entry

    def strictest(self, limit: RuleKey[int], groups: bool = False) -> State | None:
        """The entry that gives the key its lowest value. A group's keys are mostly for a visit to the whole group."""
        own = (each for each in self.entries.values() if limit.name in each.places and (groups or not each.members))
        return min(own, key=lambda entry: entry.values[limit.name], default=None)


class Machine:
    def __init__(self, keys: RuleFile, inner: Mapping[str, "Machine"] | None = None, notes: Sequence[str] = ()) -> None:
        self.keys = keys
        self.inner = inner or {}
        """The nested machines, by the name of their entry in `states`."""
        self.notes = notes
        """What the file says that cannot be checked."""
        self.files: Sequence[tuple[PathLike[str], str]] = ()
        """The files that were read for these rules: the whole path of each, and its name in messages."""
        self.trace = keys.trace
        self.name = keys.name or PurePath(keys.place.file).stem
        self.is_policy = keys.transitions is None
        self.is_blank = not keys.places  # No rules were given at all.
        table = keys.transitions or {}
        self.table = {source: moves for source, moves in table.items() if source != ANYWHERE}
        self.escapes = next((moves for source, moves in table.items() if source == ANYWHERE), ())
        self.all_moves = [move for moves in table.values() for move in moves]
        self.initial = tuple(self.table)[:1] if keys.initial is None else keys.initial
        self.groups: dict[str, State] = {name: entry for name, entry in keys.states.items() if entry.members}
        self._severities = {str(check): severity for check, severity in keys.checks.items()}
        self._named = {str(name): rule for name, rule in keys.rules.items()}
        self._profiles: dict[str, StateProfile] = {}
        self._entries: Mapping[str, StateRuleKeys] = {str(name): entry for name, entry in keys.states.items()}
        self.whole = self
        """The machine that this one is a view of, or itself."""
        self.derived: dict[object, Any] = {}

    def __getstate__(self) -> dict[str, object]:
        """A copy, here or in another process, derives its own."""
        return self.__dict__ | {"derived": {}}

    def resolve_names(self) -> list[tuple[Place, str]]:
        """Give every condition the names of `let` and `remember`. Returns the mistakes."""
        keys, mistakes = self.keys, []
        lets = {str(name): each.source for name, each in keys.let.items()}
        known = Definitions(lets, [str(name) for name in keys.remember], [*DERIVED, *CONVERSATION])
        own = {each for holder in (*keys.rules.values(), *keys.remember.values()) for each in holder.find(Condition)}
        groups = [
            (self.definitions_of_steps, known._replace(built_in=[*DERIVED], prefers_data=True)),
            ([each for each in self.conditions if each not in own], known._replace(prefers_data=True)),
            ([*own, *keys.let.values()], known),
        ]
        for conditions, definitions in groups:
            for condition in conditions:
                try:
                    condition.resolve(definitions)
                except ValueError as error:
                    mistakes.append((condition.place, str(error)))
        # A circle is reported where it is written, and not where it is used.
        return [each for each in mistakes if each[0] in {let.place for let in keys.let.values()}][:1] or mistakes

    def only(self, name: str, rule: NamedRule) -> "Machine":
        """The same states, with one named rule as the only entry that has keys."""
        view = copy.copy(self)
        view._entries, view.all_moves, view.joins = {self.subject_of(name, rule): rule}, [], []
        return view

    def subject_of(self, name: str, rule: NamedRule) -> str:
        """One name that fits the states that a named rule is for. For several, it is one that no state can have."""
        return f"\0{name}" if len(rule.states) > 1 else str(rule.states[0]) if rule.states else ANYWHERE

    @cached_property
    def states(self) -> dict[str, Name]:
        """The declared names and patterns in the order written, each with its first mention. A group is its members."""
        names = [name for source, moves in self.table.items() for name in (source, *(move.to for move in moves))]
        names += [move.to for move in self.escapes]
        names += [name for entry in self.keys.states.values() for name in (*entry.members, *entry.on_error)]
        if self.is_policy:
            names += self.mentions
        first: dict[str, Name] = {}
        for name in names:
            for state in self.members(name) if name in self.groups else [name]:
                if state != ANYWHERE:
                    first.setdefault(str(state), state)
        return first

    def members(self, group: str) -> list[Name]:
        """A group's states and patterns, with those of the groups inside it."""
        found, waiting, seen = [], list(self.groups[group].members[::-1]), {group}
        while waiting:
            name = waiting.pop()
            if name not in self.groups or name in self.groups[name].members:
                found.append(name)
            if name in self.groups and name not in seen:
                seen.add(name)
                waiting += self.groups[name].members[::-1]
        return list(dict.fromkeys(found))

    @cached_property
    def joins(self) -> list[str]:
        """The `all_of` groups, but for those inside another, which answers for them."""
        inner = {name for group, entry in self.groups.items() for name in entry.all_of if name != group}
        return [group for group, entry in self.groups.items() if entry.all_of and group not in inner]

    def owed(self, group: str) -> list[Name]:
        """What must succeed in a visit to the group. An `all_of` inside it owes its own members."""
        owed = list(self.groups[group].all_of)
        for name in owed:
            if name in self.groups:
                owed += [member for member in self.groups[name].all_of if member not in owed]
        return [
            name
            for name in owed
            if name not in self.groups or name in self.groups[name].all_of or self.groups[name].any_of
        ]

    @cached_property
    def mentions(self) -> list[Name]:
        """The names that are used outside the table. With a table, each must be declared."""
        keys = self.keys
        names = [*(keys.initial or ()), *(keys.final or ()), *(keys.failure or ())]
        for name, entry in keys.states.items():
            names += [name, *entry.find(StateName)]
        names += [name for each in (*keys.rules.values(), *keys.remember.values()) for name in each.find(StateName)]
        for condition in self.conditions:
            names += [Name(state, condition.place) for name in condition.names if (state := reference(name).state)]
        return names

    @cached_property
    def conditions(self) -> list[Condition]:
        """Those that judge a step. `match` and `error_when` only say what a step is."""
        keys = self.keys
        holders: list[Keys] = [*keys.states.values(), *self.all_moves, *keys.rules.values(), *keys.remember.values()]
        found = [each for holder in holders for each in holder.find(Condition) if each not in self.matches.values()]
        return list(dict.fromkeys([*found, *(each.value for each in keys.remember.values())]))

    @property
    def definitions_of_steps(self) -> list[Condition]:
        return [*self.matches.values(), *filter(None, [self.trace.error_when])]

    @cached_property
    def matches(self) -> dict[str, Condition]:
        return {str(name): entry.match for name, entry in self.keys.states.items() if entry.match}

    @cached_property
    def family(self) -> list["Machine"]:
        """This machine, and all that are nested in it."""
        return list(dict.fromkeys([self, *(each for inner in self.inner.values() for each in inner.family)]))

    @cached_property
    def final(self) -> tuple[str, ...]:
        if self.keys.final is not None:
            return self.keys.final
        return tuple(state for state in self.states if self.profile(state).final)

    @property
    def judges_endings(self) -> bool:
        return not self.is_policy or bool(self.keys.final)

    def severity(
        self, check: str, default: Severity = "error", rule_name: str | None = None, state: str | None = None
    ) -> Severity:
        """A named rule's own severity comes before its check's, but `checks` has the last word on `not-recorded`.

        Of the entries that fit a state and give the check a severity, the last one counts.
        """
        entries = self.profile(state).entries.values() if state else ()
        if given := [severity for entry in entries for name, severity in entry.checks.items() if name == check]:
            return given[-1]
        if rule_name and (own := self._severities.get(rule_name) or self._named[rule_name].severity):
            return self._severities.get(check, own) if check == "not-recorded" and own != "off" else own
        return self._severities.get(check, default)

    def having(self, key: RuleKey[T]) -> list[tuple[str, StateRuleKeys, T]]:
        """The entries of `states` that have the key, each with its name and the key's value."""
        return [(name, each, value) for name, each in self._entries.items() if (value := each.get(key)) is not None]

    @cached_property
    def has_recoveries(self) -> bool:
        return any(entry.on_error for entry in self.keys.states.values())

    def may_leave_early(self, group: str, state: str) -> bool:
        """Whether a run may leave an incomplete `all_of` for this state."""
        recoveries = [target for member in self.members(group) for target in self.profile(member).on_error]
        return self.profile(state).failure or self.is_any(state, [*recoveries, *(move.to for move in self.escapes)])

    def ending(self, state: str | None, status: str | None, complete: bool) -> Outcome:
        """The outcome that one last step stands for. `complete` is false while it, or its `all_of`, has not ended."""
        if status == "error" or (state and self.profile(state).failure):
            return "failed"
        if status == "interrupted":
            return "paused"
        return "succeeded" if not self.final or (state and complete and self.profile(state).final) else "unfinished"

    def state_named(self, label: str) -> str | None:
        """The state for a name in a trace, or None if it is ignored."""
        trace = self.trace
        patterned = (
            renamed(label, old, new) for old, new in trace.rename.items() if is_pattern(old) and fits(label, old)
        )
        name = trace.rename.get(label) or next(patterned, label)
        return None if fits_any(label, trace.ignore) or fits_any(name, trace.ignore) else str(name)

    def profile(self, state: str) -> StateProfile:
        if state not in self._profiles:
            self._profiles[state] = self._profile(state)
        return self._profiles[state]

    def moves(self, source: str, target: str) -> list[Move]:
        """The source's own moves to the target."""
        names = self.profile(target).names
        return [move for move in self.profile(source).moves if move.to in names]

    def escapes_to(self, source: str | None, target: str) -> list[Move]:
        """The moves of `"*"` to the target. They are open at the start, and from any state with a move of its own."""
        if source is not None and not self.profile(source).moves and not self.owes(source):
            return []
        return [move for move in self.escapes if move.to in self.profile(target).names]

    def owes(self, state: str) -> list[str]:
        """The `all_of` groups that the state is in."""
        return [group for group in self.profile(state).groups if self.groups[group].all_of]

    def is_any(self, state: str, names: Iterable[str]) -> bool:
        return not self.profile(state).names.isdisjoint(names)

    def targets(self, source: str | None) -> list[str]:
        """What may follow a state that did not fail, or start a run."""
        own = self.initial if source is None else tuple(move.to for move in self.profile(source).moves)
        escapes = [move.to for move in self.escapes] if own or source is None else []
        return list(dict.fromkeys([*own, *escapes]))

    def route(self, source: str | None, goals: Iterable[str]) -> list[str] | None:
        """The states on a shortest way to any of the goals, with neither end. It keeps clear of failure states."""
        wanted = {name for goal in goals for name in self.profile(goal).names}
        before: dict[str | None, str | None] = {source: None}
        waiting = deque([source])
        while waiting:
            here = waiting.popleft()
            for target in self.initial if here is None else [move.to for move in self.profile(here).moves]:
                if target in wanted:
                    way = []
                    while here is not None and here != source:
                        way.append(here)
                        here = before[here]
                    return way[::-1]
                if target not in before and not self.profile(target).failure:
                    before[target] = here
                    waiting.append(target)
        return None

    @cached_property
    def _patterns(self) -> list[str]:
        return [name for name in dict.fromkeys([*self.states, *self.mentions, ANYWHERE]) if is_pattern(name)]

    @cached_property
    def _sources(self) -> dict[str, Name]:
        return {source: source for source in self.table}

    @cached_property
    def _groups_with(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for group, entry in self.groups.items():
            for member in entry.members:
                found.setdefault(member, []).append(str(group))
        return found

    def _profile(self, state: str) -> StateProfile:
        keys = self.keys
        ordered = list(dict.fromkeys([state, *(pattern for pattern in self._patterns if fits(state, pattern))]))
        mentions = [self.states[name] for name in ordered if name in self.states]
        groups: dict[str, None] = {}
        for name in ordered:  # Grows as it goes, to reach the groups around groups.
            for group in self._groups_with.get(name, ()):
                groups[group] = None
                ordered += [group] * (group not in ordered)
        subjects = (
            self.subject_of(*each) for each in keys.rules.items() if not set(each[1].states).isdisjoint(ordered)
        )
        names = frozenset([*ordered, *subjects])
        sources = [self._sources[name] for name in ordered if name in self._sources]
        moves = tuple(move for source in sources for move in self.table[source])
        failure = state.lower() in FAILURE_NAMES if keys.failure is None else not names.isdisjoint(keys.failure)
        if keys.final is None:
            final = bool(mentions) and not (self.is_policy or moves or failure)
        else:
            final = not names.isdisjoint(keys.final)
            failure &= keys.failure is not None or not final
        return StateProfile(
            names=names,
            groups=tuple(groups),
            declared=bool(mentions),
            initial=not names.isdisjoint(self.initial),
            final=final,
            failure=failure,
            moves=moves,
            entries={name: entry for name, entry in keys.states.items() if name in names},
            place=next((name.place for name in (*sources, *mentions)), keys.place),
        )


def per_machine(derive: Callable[[Machine], T]) -> Callable[[Machine], T]:
    """Keeps the result for as long as its machine lives. Runs know a rule by identity, so no cache may drop it."""

    @wraps(derive)
    def kept(machine: Machine) -> T:
        if derive not in machine.derived:
            machine.derived.setdefault(derive, derive(machine))  # If two threads derive it, both get the first.
        return machine.derived[derive]  # type: ignore[no-any-return]

    return kept
