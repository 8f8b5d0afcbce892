"""The fewest edits after which a path keeps to the table: an A* search over steps and states."""

from collections.abc import Iterator, Sequence
from functools import cache
from heapq import heappop, heappush
from typing import Literal, NamedTuple

from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind

# Of equally many edits, swaps explain most and extra steps least. Giving up would mend any run, so it comes last.
_SWAPPED, _SKIPPED, _EXTRA, _GIVING_UP = 1 << 20, (1 << 20) + 1, (1 << 20) + 2, 1 << 40
_MOST_VISITS = 20_000


class PathStep(NamedTuple):
    state: str
    failed: bool = False
    event: str | None = None
    accepted: bool = False
    """No finding speaks against its coming right after the step before."""
    overlaps: bool = False
    """It began before an earlier step had ended."""


class Edit(NamedTuple):
    kind: Literal["skipped", "extra", "swapped"]
    at: int
    """The position of the extra step, of the first of two swapped steps, or of the step after a skipped one."""
    state: str


class _Standing(NamedTuple):
    state: str | None
    failed: bool
    owed: frozenset[tuple[str, str]]
    """Each `all_of` that the run is in, with each member that has yet to succeed."""


_START = _Standing(None, False, frozenset())
_Node = tuple[int, _Standing]
_Option = tuple[int, _Node, Edit | None]
# An estimate, two tiebreakers, the cost, a node, its parent, and the edit between them or the node's other options.
_Waiting = tuple[int, int, int, int, _Node, _Node, "Edit | enumerate[_Option] | None"]


def _edits_to(node: _Node, came: dict[_Node, tuple[_Node, Edit | None]]) -> list[Edit]:
    edits = []
    while node != (0, _START):
        node, edit = came[node]
        edits += [edit] if edit else []
    return edits[::-1]


def _is_as_recorded(path: Sequence[PathStep], at: int, here: _Standing) -> bool:
    if at > len(path):
        return False
    recorded = path[at - 1] if at else _START
    return here.state == recorded.state and here.failed == recorded.failed


class Aligner:
    """All its searches together visit at most `budget` nodes."""

    def __init__(self, rules: Machine, budget: int) -> None:
        self._rules, self._budget = rules, budget
        self._may_owe = rules.severity("missing-prerequisite") == "off"
        self._may_ignore_failures = rules.severity("ignored-failure") == "off"
        self._after, self._additions = cache(self._standing_after), cache(self._possible_additions)

    @property
    def is_spent(self) -> bool:
        return not self._budget

    def align(self, path: Sequence[PathStep], must_finish: bool) -> list[Edit] | None:
        """None if there is no repair, or if it takes too long to find. Without `must_finish`, the end may stay."""
        came: dict[_Node, tuple[_Node, Edit | None]] = {}
        goal, first = (len(path) + 1, _START), (0, _START)
        waiting: list[_Waiting] = [(0, 0, 0, 0, first, first, None)]
        least = self._least_costs(path)
        # Under overlap, only the findings know what a step left owing.
        may_owe = self._may_owe or any(step.overlaps for step in path)
        while waiting and not self.is_spent and len(came) < _MOST_VISITS:
            _, visit, _, cost, node, parent, edit = heappop(waiting)
            if isinstance(edit, enumerate):
                options, is_due = edit, True
            elif node in came:
                continue
            else:
                came[node] = parent, edit
                self._budget -= 1
                if node == goal:
                    return _edits_to(node, came)
                visit, options, is_due = len(came), enumerate(self._options(path, must_finish, may_owe, *node)), False
            for nth, (price, following, edit) in options:
                at, there = following
                if following not in came:
                    ahead = least[at + (not _is_as_recorded(path, at, there))]
                    heappush(waiting, (cost + price + ahead, visit, nth, cost + price, following, node, edit))
                if price and not is_due:  # The other edits are seldom needed, so they wait at the least they can cost.
                    bound = cost + _SWAPPED + min(least[node[0] : node[0] + 4])
                    heappush(waiting, (bound, visit, -1, cost, node, node, options))
                    break
        return None

    def _least_costs(self, path: Sequence[PathStep]) -> list[int]:
        """From each position on, a lower bound that steers the search: one edit mends at most three moves in a row."""
        least = [0] * (len(path) + 3)
        for at, step in reversed(list(enumerate(path))):
            is_fine = step.accepted or step.overlaps or path[at - 1].overlaps
            if is_fine or self._after(_Standing(*path[at - 1][:2], frozenset()) if at else _START, step[:3], False):
                least[at] = least[at + 1]
            else:
                least[at] = least[at + 3] + _SWAPPED
        return least

    def _options(
        self, path: Sequence[PathStep], must_finish: bool, may_owe: bool, at: int, here: _Standing
    ) -> Iterator[_Option]:
        """Those that cost nothing come first."""
        size, after = len(path), self._after
        as_recorded = _is_as_recorded(path, at, here)
        if at == size:
            ending = self._rules.ending(here.state, "error" if here.failed else "ok", not here.owed)
            if ending == "succeeded" or (as_recorded and not must_finish):
                yield 0, (at + 1, _START), None
            elif ending == "failed":
                yield _GIVING_UP, (at + 1, _START), None
        else:
            step = path[at]
            if there := after(here, step[:3], step.overlaps or (as_recorded and step.accepted), may_owe):
                yield 0, (at + 1, there), None
                if step.overlaps:  # Steps that overlap have no order to mend, and the run may go on from any of them.
                    yield 0, (at + 1, here._replace(owed=there.owed)), None
                    return
            if at + 1 == size or not path[at + 1].overlaps:
                yield _EXTRA, (at + 1, here), Edit("extra", at, step.state)
                can_swap = at + 1 < size and (at + 2 == size or not path[at + 2].overlaps)
                between = after(here, path[at + 1][:3], False) if can_swap else None
                if between and (there := after(between, step[:3], False)):
                    yield _SWAPPED, (at + 2, there), Edit("swapped", at, step.state)
        for price, state, there in self._additions(here):
            yield price, (at, there), Edit("skipped", at, state)

    def _standing_after(
        self, here: _Standing, step: tuple[str, bool, str | None], accepted: bool, may_owe: bool = False
    ) -> _Standing | None:
        rules, (state, failed, event) = self._rules, step
        profile = rules.profile(state)
        left = {group for group, _ in here.owed if group not in profile.groups}
        kind = transition_kind(rules, here.state, here.failed, state, event)
        merges = rules.trace.repeats == "merge" and state == here.state and not failed
        is_legal = merges or (kind and (kind is not TransitionKind.PAST_FAILURE or self._may_ignore_failures))
        may_leave = (accepted and may_owe) or all(rules.may_leave_early(group, state) for group in left)
        if not (may_leave and (accepted or is_legal)):
            return None
        inside = rules.profile(here.state).groups if here.state else ()
        entered = (group for group in rules.joins if group in profile.groups and group not in inside)
        owed = here.owed | {(str(group), str(name)) for group in entered for name in rules.owed(group)}
        still = ((group, name) for group, name in owed if group not in left and (failed or name not in profile.names))
        return _Standing(state, failed, frozenset(still))

    def _possible_additions(self, here: _Standing) -> list[tuple[int, str, _Standing]]:
        rules, found = self._rules, []
        for state in rules.states:
            if there := self._after(here, (state, False, None), False):
                is_listed = rules.moves(here.state, state) if here.state else rules.profile(state).initial
                gives_up = rules.profile(state).failure or (rules.escapes_to(here.state, state) and not is_listed)
                found.append((_SKIPPED + _GIVING_UP * bool(gives_up), state, there))
        return found
