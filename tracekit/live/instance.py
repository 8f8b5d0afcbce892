"""One run's way through one machine: how each step comes in, what speaks against it, and how the run ends."""

from collections.abc import Iterator

from tracekit.checks import endings, moves
from tracekit.checks.registry import Check
from tracekit.live import budgets, data, history
from tracekit.live.groups import GroupVisits
from tracekit.live.step import Monitor, RunStep, Verdict
from tracekit.model import OUTCOMES, Outcome
from tracekit.rules.frontier import Arrival, Frontier, Predecessor
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind

_LEGAL, _RETRY = TransitionKind.LEGAL, TransitionKind.RETRY


class _TransitionKinds(dict[Predecessor | None, TransitionKind]):
    """How a step in one state follows each kind of predecessor, worked out when first asked."""

    def __init__(self, rules: Machine, state: str, event: str | None) -> None:
        self._facts = rules, state, event

    def __missing__(self, source: Predecessor | None) -> TransitionKind:
        rules, state, event = self._facts
        before, failed = source or (None, False)
        self[source] = found = transition_kind(rules, before, failed, state, event)
        return found


class _Known:
    """What a state needs at every step, looked up once."""

    def __init__(self, rules: Machine, state: str, watches: list[Monitor]) -> None:
        profile = rules.profile(state)
        own = [each for each in watches if each.follows is None or not profile.names.isdisjoint(each.follows)]
        self.judged = profile.declared or rules.is_policy
        self.failure = profile.failure
        self.ends = Predecessor(state, False), Predecessor(state, True)
        self.kinds = _TransitionKinds(rules, state, None)
        self.judges, self.at_begin, self.at_end, self.at_length = (
            [each for each in own if getattr(type(each), hook) is not getattr(Monitor, hook)]
            for hook in ("judge", "began", "ended", "lasted")
        )
        self.waiting = [each for each in own if each.waits]


class MachineInstance:
    def __init__(self, rules: Machine, start: int) -> None:
        self.rules = rules
        self._start = start
        self._watches = [*history.watches(rules), *data.watches(rules), *budgets.watches(rules, start)]
        self.spending = [each for each in self._watches if isinstance(each, budgets.Spending)]
        self._known: dict[str, _Known] = {}
        self._by_event = any(move.on for move in rules.all_moves)
        self._merges = rules.trace.repeats == "merge"
        self._frontier = Frontier()
        self._stays = GroupVisits(rules) if rules.groups else None
        self._visited: set[str] = set()
        self._running: dict[RunStep, None] = {}
        self._latest: dict[Predecessor, tuple[int, RunStep]] = {}
        """The step of each kind that ended last, with its number among them."""
        self.previous: RunStep | None = None

    def judge(self, step: RunStep) -> list[Verdict]:
        """Place the step, and say what speaks against it. The run stays as it was."""
        state, previous = step.state, self.previous
        known = self._known.get(state) or self._known.setdefault(state, _Known(self.rules, state, self._watches))
        step.number = previous.number + 1 if previous else 1
        if self._merges and previous and previous.state == state and not previous.failed:
            _prolong(previous, step)
        if not known.judged:
            return [] if step.repeats else self._said(step, moves.unknown_state, state)
        kinds = _TransitionKinds(self.rules, state, step.event) if self._by_event and step.event else known.kinds
        if step.repeats:
            own = self._frontier.approach(lambda end: _LEGAL if end == known.ends[0] else TransitionKind.ILLEGAL)
            step.entry = Arrival(step.source, _LEGAL, own.succeeds if own.transition_kind else {})
        else:
            step.entry = source, step.transition_kind, _ = self._frontier.approach(kinds.__getitem__)
            if source is not None:
                step.source = source
                if step.transition_kind is _RETRY or (self._known[source.state].failure and state in self._visited):
                    step.retried = source.state
            if self._stays:
                self._stays.place(step)
        verdicts = (
            []
            if step.repeats or step.transition_kind is _LEGAL or step.transition_kind is _RETRY
            else self._misplaced(step)
        )
        for watch in known.judges:
            if step.lasts_on or not watch.waits:
                verdicts += watch.judge(step)
        return verdicts

    def begin(self, step: RunStep, now: int) -> list[Verdict]:
        """Take a step that was just judged. The verdicts are on the step that lasted until it."""
        previous, self.previous, known = self.previous, step, self._known[step.state]
        verdicts = self._lasted(previous, now) if previous and previous.lasts_on else []
        if known.judged:
            self._frontier.begin(step.entry)
            self._visited.add(step.state)
            self._running[step] = None
            if self._stays:
                self._stays.began(step)
            for watch in known.at_begin:
                watch.began(step)
        return verdicts

    def end(self, step: RunStep, complete: bool = True) -> list[Verdict]:
        known, verdicts = self._known[step.state], list[Verdict]()
        if not known.judged:
            return verdicts
        del self._running[step]
        end = known.ends[step.failed]
        self._latest[end] = self._frontier.end(step.entry, end), step
        step.succeeded = complete and not step.failed
        if self._stays and step.succeeded:
            self._stays.succeeded(step)
        for watch in () if step.lasts_on else known.waiting:
            verdicts += watch.judge(step)
        for watch in known.at_end:
            verdicts += watch.ended(step)
        return verdicts + self._lasted(step, step.ended) if complete and not step.lasts_on else verdicts

    def finish(self, now: int) -> Iterator[Verdict]:
        for step in list(self._running):
            step.ended = now
            yield from self.end(step, complete=False)
        lasts = [step for end, (number, step) in self._latest.items() if self._frontier.is_last(end, number)]
        last = min(
            lasts, key=lambda step: (OUTCOMES.index(self._outcome(step)), -step.ended, -step.number), default=None
        )
        for watch in self._watches:
            yield from watch.finished(last, now - self._start)
        state, outcome = last.state if last else None, self._outcome(last)
        if outcome == "unfinished":
            yield from self._said(last, endings.unfinished_run, state, self._owed(last))
        elif outcome == "failed":
            yield from self._said(last, endings.failed_run, state, "error" if last and last.failed else "ok")

    def _owed(self, step: RunStep | None) -> list[str] | None:
        return self._stays.owed(step) if self._stays and step else None

    def _outcome(self, last: RunStep | None) -> Outcome:
        if last is None:
            return endings.ending(self.rules, None, None, True)
        complete = last.succeeded and not self._owed(last)
        status = "interrupted" if last.paused else "error" if last.failed else "ok"
        return endings.ending(self.rules, last.state, status, complete)

    def _lasted(self, step: RunStep, until: int) -> list[Verdict]:
        known = self._known[step.state]
        if not (known.at_length and known.judged):
            return []
        return [verdict for watch in known.at_length for verdict in watch.lasted(step, until)]

    def _misplaced(self, step: RunStep) -> list[Verdict]:
        state, event = step.state, step.event if self._by_event else None
        if step.source and step.transition_kind:
            return self._said(step, moves.ignored_failure, *step.source, state, event)
        beside = next(
            (each.state for each in self._running if transition_kind(self.rules, each.state, False, state)), None
        )
        if step.source:
            return self._said(step, moves.illegal_transition, *step.source, state, event, beside)
        return self._said(step, moves.illegal_start, state, event, beside)

    def _said(self, step: RunStep | None, check: Check[...], *facts: object) -> list[Verdict]:
        breach = check(self.rules, *facts)
        return [Verdict(check.name, breach, step)] if breach else []


def _prolong(previous: RunStep, step: RunStep) -> None:
    step.repeats = head = previous.repeats or previous
    step.number, step.began, step.actor, step.event = head.number, head.began, head.actor, head.event
    step.source, step.transition_kind, step.stays = head.source, head.transition_kind, head.stays
    step.values = {**previous.values, **{path: text for path, text in step.values.items() if text is not None}}
