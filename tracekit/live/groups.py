"""Where a run stands with its groups."""

from tracekit.live.step import Stay, Step
from tracekit.rules.frontier import End
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import Passage, passage


class Stays:
    def __init__(self, rules: Machine) -> None:
        self._rules = rules
        self._latest: dict[str, Stay] = {}
        self._inside: set[str] = set()

    def place(self, step: Step) -> None:
        """Give the step the stays that it is in, and those that it leaves. A step on another branch leaves none."""
        groups = self._rules.profile(step.state).groups
        step.stays = {group: self._latest[group] if group in self._inside else Stay(step) for group in groups}
        step.leaves = self._left(step)
        if not step.passage and self._rules.having("on_error") and (failure := self._recovered(step)):
            step.source, step.passage = End(failure, True), Passage.LEGAL
            step.leaves = self._left(step)

    def began(self, step: Step) -> None:
        self._latest |= step.stays
        self._inside = (self._inside - step.leaves.keys()) | step.stays.keys()
        for stay in step.stays.values():
            stay.latest[step.state] = step

    def succeeded(self, step: Step) -> None:
        for stay in step.stays.values():
            stay.done |= self._rules.profile(step.state).names

    def owed(self, step: Step) -> list[str] | None:
        """What its `all_of` lacks, if the run ends with this step."""
        stays = ((group, step.stays[group]) for group in self._rules.joins if group in step.stays)
        debts = ([str(name) for name in self._rules.owed(group) if name not in stay.done] for group, stay in stays)
        return next(filter(None, debts), None)

    def _left(self, step: Step) -> dict[str, Stay]:
        sources = [*filter(None, [step.source]), *(step.entry.succeeds if step.entry.passage else ())]
        groups = {group for source in sources for group in self._rules.profile(source.state).groups}
        return {group: self._latest[group] for group in self._rules.groups if group in groups - step.stays.keys()}

    def _recovered(self, step: Step) -> str | None:
        """Members come in any order, so a run may leave by the `on_error` of one that failed and was not the last."""
        for stay in reversed(list(step.leaves.values())):
            for state in sorted(stay.latest):
                if stay.latest[state].failed and passage(self._rules, state, True, step.state, step.event):
                    return state
        return None
