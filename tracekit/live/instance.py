"""One run's way through one machine: how each step comes in, and how the run ends."""

from collections.abc import Iterator

from tracekit.checks.registry import rules_of
from tracekit.checks.rule import Moment
from tracekit.facts.conversation import Conversation
from tracekit.facts.query import History
from tracekit.facts.step import RunStep
from tracekit.live.groups import GroupVisits
from tracekit.live.monitor import Monitor, RuleIndex, Verdict
from tracekit.model import OUTCOMES
from tracekit.rules.frontier import Frontier, Predecessor
from tracekit.rules.machine import Machine, per_machine
from tracekit.rules.transitions import TransitionKind, transition_kind

_LEGAL, _RETRY = TransitionKind.LEGAL, TransitionKind.RETRY
_LatestEnds = dict[Predecessor, tuple[int, RunStep]]


class _TransitionKinds(dict[Predecessor | None, TransitionKind]):
    """How a step in one state follows each kind of predecessor, worked out when first asked."""

    def __init__(self, machine: Machine, state: str, event: str | None) -> None:
        self._facts = machine, state, event

    def __missing__(self, source: Predecessor | None) -> TransitionKind:
        machine, state, event = self._facts
        before, failed = source or (None, False)
        self[source] = found = transition_kind(machine, before, failed, state, event)
        return found


class _StateCache:
    """What a state needs at every step, looked up once."""

    def __init__(self, machine: Machine, state: str) -> None:
        profile = machine.profile(state)
        self.judged = profile.declared or machine.is_policy
        self.failure = profile.failure
        self.ends = Predecessor(state, False), Predecessor(state, True)
        self.kinds = _TransitionKinds(machine, state, None)
        self.rules = own = rule_index(machine)[state]
        self.is_monitored = any((own.folds, own.at_move, own.at_end, own.at_reply, own.at_finish))


class _StateCaches(dict[str, _StateCache]):
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def __missing__(self, state: str) -> _StateCache:
        self[state] = found = _StateCache(self._machine, state)
        return found

    def __reduce__(self) -> tuple[type["_StateCaches"], tuple[Machine]]:
        return _StateCaches, (self._machine,)


@per_machine
def rule_index(machine: Machine) -> RuleIndex:
    return RuleIndex(machine, [rule for rule in rules_of(machine) if not rule.of_calls])


class MachineInstance:
    def __init__(self, machine: Machine, start: int, conversation: Conversation) -> None:
        self.rules = machine
        self.monitor = Monitor(rule_index(machine), History(start, conversation))
        self.previous: RunStep | None = None
        self._states = _StateCaches(machine)
        self._by_event = any(move.on for move in machine.all_moves)
        self._merges = machine.trace.repeats == "merge"
        self._frontier = Frontier()
        self._groups = GroupVisits(machine) if machine.groups else None
        self._visited: set[str] = set()
        self._running: dict[RunStep, None] = {}
        self._latest: _LatestEnds = {}
        """The step of each kind that ended last, with its number among them."""
        self._checkpoint: tuple[Frontier, _LatestEnds, list[RunStep]] = Frontier(), {}, []
        """For merging: those two as the latest step began, and the steps that have ended since."""

    def judge(self, step: RunStep) -> list[Verdict]:
        """Place the step, and say what speaks against it. The run stays as it was."""
        state, previous = step.state, self.previous
        known = self._states[state]
        step.number = previous.number + 1 if previous else 1
        if self._merges and previous and previous.state == state and previous.ended and not previous.failed:
            _merge(previous, step)
        if not known.judged:
            return self.monitor.judge(known.rules.at[Moment.UNDECLARED], step)
        if step.repeats:
            return self.monitor.judge_begin(step)
        kinds = _TransitionKinds(self.rules, state, step.event) if self._by_event and step.event else known.kinds
        step.arrival = source, step.transition_kind, _ = self._frontier.approach(kinds.__getitem__)
        if source is not None:
            step.source, step.source_failed = source
            if step.transition_kind is _RETRY or (self._states[source.state].failure and state in self._visited):
                step.retried = source.state
        if self._groups:
            self._groups.place(step)
        verdicts = self.monitor.judge_begin(step) if known.is_monitored else []
        if step.transition_kind is _LEGAL or step.transition_kind is _RETRY:
            return verdicts
        awaited = (each.state for each in self._running if transition_kind(self.rules, each.state, False, state))
        step.beside = next(awaited, None)
        return self.monitor.judge(known.rules.at[Moment.MISPLACED], step) + verdicts

    def begin(self, step: RunStep, now: int) -> list[Verdict]:
        """Take a step that was just judged. The verdicts are on the step that lasted until it."""
        previous, self.previous, known = self.previous, step, self._states[step.state]
        verdicts = self._lasted(previous, now) if previous and previous.lasts_on else []
        if not known.judged:
            return verdicts
        if step.repeats:  # The merged step goes on, so its end is taken back.
            self._frontier, self._latest, ended = self._checkpoint
            for each in ended:
                if each is not previous:
                    self._close(each)
        self._frontier.begin(step.arrival)
        if self._merges:
            self._checkpoint = self._frontier.copy(), dict(self._latest), []
        self._visited.add(step.state)
        self._running[step] = None
        if self._groups:
            self._groups.began(step)
        if known.is_monitored:
            self.monitor.begin(step)
        return verdicts

    def end(self, step: RunStep, complete: bool = True) -> list[Verdict]:
        known = self._states[step.state]
        if not known.judged:
            return []
        del self._running[step]
        self._close(step)
        if self._merges:
            self._checkpoint[2].append(step)
        step.succeeded = complete and not step.failed
        if self._groups and step.succeeded:
            self._groups.succeeded(step)
        verdicts = self.monitor.end(step) if known.is_monitored else []
        return verdicts + self._lasted(step, step.ended) if complete and not step.lasts_on else verdicts

    def finish(self, now: int, blank: RunStep) -> Iterator[Verdict]:
        """`blank` stands for the last step of a run that took none."""
        for step in list(self._running):
            step.ended = now
            yield from self.end(step, complete=False)
        lasts = [step for end, (number, step) in self._latest.items() if self._frontier.is_last(end, number)] or [blank]
        for step in lasts:
            step.until, step.owed = now, self._groups.owed(step) if self._groups else None
            status = "interrupted" if step.paused else "error" if step.failed else "ok"
            step.outcome = self.rules.ending(step.state, status, step.succeeded and not step.owed)
        last = min(lasts, key=lambda step: (OUTCOMES.index(step.outcome or "failed"), -step.ended, -step.number))
        if last.outcome != "paused":
            yield from self.monitor.finish()
        yield from self.monitor.judge(self.monitor.index[last.state].at[Moment.RUN_END], last)

    def _close(self, step: RunStep) -> None:
        end = self._states[step.state].ends[step.failed]
        self._latest[end] = self._frontier.end(step.arrival, end), step

    def _lasted(self, step: RunStep, until: int) -> list[Verdict]:
        known, step.until = self._states[step.state], until
        return self.monitor.judge(known.rules.at_length, step) if known.rules.at_length and known.judged else []


def _merge(previous: RunStep, step: RunStep) -> None:
    """Make the step a part of the one before. A heartbeat need not say again what has not changed."""
    step.repeats = True
    for name in ("number", "began", "event", "arrival", "source", "source_failed", "transition_kind", "visits"):
        setattr(step, name, getattr(previous, name, None))
    if step.lasts_on:
        step.actor, step.values = step.actor or previous.actor, {**previous.values, **step.values}
