"""Where a run stands with its groups."""

from dataclasses import dataclass, field

from tracekit.facts.step import RunStep
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind


@dataclass
class _GroupVisit:
    number: int
    done: set[str] = field(default_factory=set)
    """The names and patterns that its successful steps fit."""
    latest: dict[str, RunStep] = field(default_factory=dict)
    """The step of each state that began last."""
    is_left: bool = False
    is_reported: bool = False


class GroupVisits:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._latest: dict[str, _GroupVisit] = {}
        self._all: dict[tuple[str, int], _GroupVisit] = {}

    def place(self, step: RunStep) -> None:
        """Give the step its visits, and what it leaves owing. Only the first step to leave a visit answers for it."""
        machine = self._machine
        inside = {group: visit.number for group, visit in self._latest.items() if not visit.is_left}
        step.visits = {group: inside.get(group, step.number) for group in machine.profile(step.state).groups}
        if not step.transition_kind and machine.has_recoveries and (failure := self._recovered(step)):
            step.source, step.source_failed, step.transition_kind = failure, True, TransitionKind.LEGAL
        left = self._left(step)
        step.left_owing = [
            (group, name)
            for group in machine.joins
            if group in left and not left[group].is_reported and not machine.may_leave_early(group, step.state)
            for name in self._lacking(group, left[group])
        ]

    def began(self, step: RunStep) -> None:
        for group, visit in self._left(step).items():
            visit.is_left = True
            visit.is_reported |= not self._machine.may_leave_early(group, step.state)
        for group, number in step.visits.items():
            self._latest[group] = self._all.setdefault((group, number), _GroupVisit(number))
            self._latest[group].latest[step.state] = step

    def succeeded(self, step: RunStep) -> None:
        for key in step.visits.items():
            self._all[key].done |= self._machine.profile(step.state).names

    def owed(self, step: RunStep) -> list[str] | None:
        """What its `all_of` lacks, if the run ends with this step."""
        groups = (group for group in self._machine.joins if group in step.visits)
        return next(filter(None, (self._lacking(each, self._all[each, step.visits[each]]) for each in groups)), None)

    def _lacking(self, group: str, visit: _GroupVisit) -> list[str]:
        return [str(name) for name in self._machine.owed(group) if name not in visit.done]

    def _left(self, step: RunStep) -> dict[str, _GroupVisit]:
        """A step on another branch leaves no group."""
        sources = [step.source, *(each.state for each in step.arrival.succeeds if step.arrival.transition_kind)]
        groups = {group for source in sources if source for group in self._machine.profile(source).groups}
        return {group: self._latest[group] for group in self._machine.groups if group in groups - step.visits.keys()}

    def _recovered(self, step: RunStep) -> str | None:
        """Members come in any order, so a run may leave by the `on_error` of one that failed and was not the last."""
        for visit in reversed(self._left(step).values()):
            for state in sorted(visit.latest):
                if visit.latest[state].failed and transition_kind(self._machine, state, True, step.state, step.event):
                    return state
        return None
