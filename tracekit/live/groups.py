"""Where a run stands with its groups."""

from tracekit.live.step import GroupVisit, RunStep
from tracekit.rules.frontier import Predecessor
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind


class GroupVisits:
    def __init__(self, rules: Machine) -> None:
        self._rules = rules
        self._latest: dict[str, GroupVisit] = {}
        self._inside: set[str] = set()

    def place(self, step: RunStep) -> None:
        """Give the step the stays that it is in, and those that it leaves. A step on another branch leaves none."""
        groups = self._rules.profile(step.state).groups
        step.stays = {group: self._latest[group] if group in self._inside else GroupVisit(step) for group in groups}
        step.leaves = self._left(step)
        if not step.transition_kind and self._rules.having("on_error") and (failure := self._recovered(step)):
            step.source, step.transition_kind = Predecessor(failure, True), TransitionKind.LEGAL
            step.leaves = self._left(step)

    def began(self, step: RunStep) -> None:
        self._latest |= step.stays
        self._inside = (self._inside - step.leaves.keys()) | step.stays.keys()
        for stay in step.stays.values():
            stay.latest[step.state] = step

    def succeeded(self, step: RunStep) -> None:
        for stay in step.stays.values():
            stay.done |= self._rules.profile(step.state).names

    def owed(self, step: RunStep) -> list[str] | None:
        """What its `all_of` lacks, if the run ends with this step."""
        stays = ((group, step.stays[group]) for group in self._rules.joins if group in step.stays)
        debts = ([str(name) for name in self._rules.owed(group) if name not in stay.done] for group, stay in stays)
        return next(filter(None, debts), None)

    def _left(self, step: RunStep) -> dict[str, GroupVisit]:
        sources = [*filter(None, [step.source]), *(step.entry.succeeds if step.entry.transition_kind else ())]
        groups = {group for source in sources for group in self._rules.profile(source.state).groups}
        return {group: self._latest[group] for group in self._rules.groups if group in groups - step.stays.keys()}

    def _recovered(self, step: RunStep) -> str | None:
        """Members come in any order, so a run may leave by the `on_error` of one that failed and was not the last."""
        for stay in reversed(list(step.leaves.values())):
            for state in sorted(stay.latest):
                if stay.latest[state].failed and transition_kind(self._rules, state, True, step.state, step.event):
                    return state
        return None
