"""Watches on what came before a step, and what must come after."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tracekit.checks import history
from tracekit.checks.history import Unmet
from tracekit.live.step import GroupVisit, Key, Monitor, RunStep, Verdict, names_result
from tracekit.rules.keys import Prerequisite, Related, State
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind


class Success(NamedTuple):
    ended: int
    newest: int
    """The latest beginning of this success and those that ended before it."""
    step: RunStep


class Successes(Monitor):
    """The successful steps of some states, by their values for the fields in `same`."""

    def __init__(self, rules: Machine, states: Sequence[str], same: Sequence[str] = ()) -> None:
        super().__init__(rules)
        self.follows, self._same = states, same
        self._first_end: int | None = None
        self.newest = 0
        self._by_key: dict[Key, list[Success]] = {}

    def ended(self, step: RunStep) -> Iterable[Verdict]:
        if step.succeeded:
            self._first_end, self.newest = self._first_end or step.ended, max(self.newest, step.began)
            if None not in (key := step.key(self._same)):
                earlier = self._by_key.setdefault(key, [])
                earlier.append(Success(step.ended, max(step.began, earlier[-1].newest if earlier else 0), step))
        return ()

    def any_before(self, time: int) -> bool:
        return self._first_end is not None and self._first_end < time

    def latest(self, key: Key, before: int) -> Success | None:
        found = self._by_key.get(key, [])
        place = bisect_left(found, before, key=lambda success: success.ended)
        return found[place - 1] if place else None


class Prerequisites(Monitor):
    """All that a step lacks is one finding, so one watch has every `requires` and `all_of`."""

    def __init__(self, rules: Machine, needs: Sequence[tuple[str, Prerequisite]], waits: bool) -> None:
        super().__init__(rules)
        self.waits = waits
        self._joins = [] if waits else rules.joins
        self.follows = None if self._joins else [name for name, _ in needs]
        self._needs = [
            (name, need, Successes(rules, need.state, need.same), Successes(rules, need.since)) for name, need in needs
        ]
        self._told: set[GroupVisit] = set()
        self.sources = [source for *_, successes, resets in self._needs for source in (successes, resets)]

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        rules, unmet = self.rules, []
        if step.transition_kind in (TransitionKind.ILLEGAL, TransitionKind.PAST_FAILURE):
            fault = (
                "ignored-failure" if step.transition_kind else "illegal-transition" if step.source else "illegal-start"
            )
            if history.stands_in(rules, fault):
                return
        for name, need, successes, resets in self._needs:
            if name not in rules.profile(step.state).names or not step.enters(name):
                continue
            key = step.key(need.same)
            if None in key and successes.any_before(step.began):
                yield from self.lacking(step, "requires", need.place, need.same, key)
                continue
            latest, reset = successes.latest(key, step.began), resets.latest((), step.began)
            if latest is None or (reset and latest.newest < reset.ended):
                unmet.append(Unmet(need, key, stale=latest is not None))
        for group, stay in self._left_early(step):
            unmet += history.owed_by(rules, group, [name for name in rules.owed(group) if name not in stay.done])
        if unmet:
            yield from self.said(history.missing_prerequisite, step, step.number, step.state, unmet)

    def began(self, step: RunStep) -> None:
        self._told.update(stay for _, stay in list(self._left_early(step)))

    def _left_early(self, step: RunStep) -> Iterator[tuple[str, GroupVisit]]:
        """Of the steps that leave one stay, only the first answers for it."""
        for group in self._joins:
            stay = step.leaves.get(group)
            if stay and stay not in self._told and not history.may_leave_early(self.rules, group, step.state):
                yield group, stay


class Bar(Monitor):
    def __init__(self, rules: Machine, name: str, bar: Related) -> None:
        super().__init__(rules)
        self.follows, self.waits = [name], names_result(bar.same)
        self._name, self._bar = name, bar
        self.successes = Successes(rules, bar.state, bar.same)

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        bar = self._bar
        if step.enters(self._name) and self.successes.any_before(step.began):
            if None in (key := step.key(bar.same)):
                yield from self.lacking(step, "never_after", bar.place, bar.same, key)
            elif self.successes.latest(key, step.began):
                yield from self.said(history.forbidden_after, step, None, step.state, bar, key)


class FollowUp(Monitor):
    def __init__(self, rules: Machine, name: str, need: Related) -> None:
        super().__init__(rules)
        self.follows = [name]
        self._name, self._need = name, need
        self._last_of_visit: dict[int, RunStep] = {}
        self.successes = Successes(rules, need.state, need.same)

    def began(self, step: RunStep) -> None:
        self._last_of_visit[step.visit(self._name)] = step

    def finished(self, last: RunStep | None, length: int) -> Iterator[Verdict]:
        need = self._need
        for step in () if last and last.paused else self._last_of_visit.values():
            key = step.key(need.same)
            if None in key and self.successes.newest > step.ended:
                yield from self.lacking(step, "followed_by", need.place, need.same, key)
            elif (latest := self.successes.latest(key, 2**63)) is None or latest.newest < step.ended:
                yield from self.said(history.missing_follow_up, step, None, step.state, need, key)


class OnceOnly(Monitor):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules)
        self.follows = [name]
        self._name, self._entry = name, entry
        self._by_result = names_result(entry.once_per)
        self._claims: dict[Key, dict[int, int]] = {}
        """For each value, the visits that are at it or have done it, and with how many steps."""
        self._first: dict[Key, RunStep] = {}
        self._unknown: dict[int, RunStep | None] = {}
        """For each stay, a success without the value, unless another has it."""

    def _key(self, step: RunStep) -> Key:
        return ("" if self._entry.members else step.state, *step.key(self._entry.once_per))

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        key, visit = self._key(step), step.visit(self._name)
        if self._by_result or (step.repeats and step.lasts_on):
            return
        if None in key:
            verdicts = iter(()) if self._entry.members else self._unrecorded(step)
        elif any(other != visit or step.repeats for other in self._claims.get(key, ())):
            verdicts = self._twice(step)
        else:
            return
        yield from (verdict._replace(provisional=True) for verdict in verdicts)

    def began(self, step: RunStep) -> None:
        self._claim(step, 1)

    def _claim(self, step: RunStep, change: int) -> None:
        if not self._by_result:
            claims, visit = self._claims.setdefault(self._key(step), {}), step.visit(self._name)
            claims[visit] = claims.get(visit, 0) + change
            if not claims[visit]:
                del claims[visit]

    def ended(self, step: RunStep) -> Iterator[Verdict]:
        key, visit = self._key(step), step.visit(self._name)
        if not step.succeeded:
            self._claim(step, -1)
        elif None not in key:
            self._unknown[visit] = None
            first, later = sorted((self._first.get(key, step), step), key=lambda each: each.began)
            self._first[key] = first
            if first.visit(self._name) != later.visit(self._name):
                yield from self._twice(later)
        elif self._entry.members:
            self._unknown.setdefault(visit, step)
        else:
            yield from self._unrecorded(step)

    def finished(self, last: RunStep | None, length: int) -> Iterator[Verdict]:
        for step in filter(None, self._unknown.values()):
            yield from self._unrecorded(step)

    def _twice(self, step: RunStep) -> Iterator[Verdict]:
        key = step.key(self._entry.once_per)
        return self.said(history.duplicate_effect, step, step.visit(self._name), step.state, self._entry, key)

    def _unrecorded(self, step: RunStep) -> Iterator[Verdict]:
        entry = self._entry
        return self.lacking(step, "once_per", entry.places["once_per"], entry.once_per, step.key(entry.once_per))


class Exclusive(Monitor):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules)
        self._name, self._entry = name, entry
        self._own: dict[RunStep, None] = {}
        self._others: dict[RunStep, None] = {}

    def _is_own(self, step: RunStep) -> bool:
        return self._name in self.rules.profile(step.state).names

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        is_own, apart = self._is_own(step), bool(self._entry.members)  # A group's members may overlap each other.
        pairs = [(running, step) for running in self._own if not (is_own and apart)]
        if is_own and (other := next(iter(self._others or ({} if apart else self._own)), None)):
            pairs.insert(0, (step, other))
        for own, other in pairs:
            place = self._entry.places["exclusive"]
            yield from self.said(history.overlap, own, own.visit(self._name), own.state, other.state, place)

    def began(self, step: RunStep) -> None:
        (self._own if self._is_own(step) else self._others)[step] = None

    def ended(self, step: RunStep) -> Iterable[Verdict]:
        del (self._own if self._is_own(step) else self._others)[step]
        return ()


def watches(rules: Machine) -> Iterator[Monitor]:
    needs = [(name, need) for name, entry in rules.having("requires") for need in entry.requires]
    for waits in (False, True):
        own = [(str(name), need) for name, need in needs if names_result(need.same) == waits]
        if own or (rules.joins and not waits):
            yield (prerequisites := Prerequisites(rules, own, waits))
            yield from prerequisites.sources
    for name, entry in rules.keys.states.items():
        related: list[Bar | FollowUp] = [FollowUp(rules, name, need) for need in entry.followed_by]
        for watch in [*related, *(Bar(rules, name, bar) for bar in entry.never_after)]:
            yield from (watch, watch.successes)
        if entry.once_per:
            yield OnceOnly(rules, name, entry)
        if entry.exclusive:
            yield Exclusive(rules, name, entry)
