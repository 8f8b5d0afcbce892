"""Watches on how often, how long and how much."""

from collections import Counter
from collections.abc import Hashable, Iterator

from tracekit.checks import budgets
from tracekit.checks.data import not_recorded
from tracekit.checks.registry import Check
from tracekit.live.step import Monitor, RunStep, Verdict
from tracekit.model import Place
from tracekit.rules.keys import State
from tracekit.rules.machine import Machine


class _Count(Monitor):
    check: Check[...]

    def __init__(self, rules: Machine) -> None:
        super().__init__(rules)
        self._counts: Counter[Hashable] = Counter()

    def tallies(self, step: RunStep) -> Iterator[tuple[Hashable, str, int, Place]]:
        """Each count that the step adds to: its key, its name, its limit, and where that is set."""
        raise NotImplementedError

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        for key, name, limit, place in () if step.repeats else self.tallies(step):
            if self._counts[key] >= limit:
                yield from self.said(self.check, step, key, name, limit, place)

    def began(self, step: RunStep) -> None:
        for key, *_ in () if step.repeats else self.tallies(step):
            self._counts[key] += 1


class Retries(_Count):
    check = budgets.retry_limit

    def tallies(self, step: RunStep) -> Iterator[tuple[Hashable, str, int, Place]]:
        if step.retried is None:
            return
        retried = self.rules.profile(step.retried)
        if limit := retried.strictest("max_retries"):
            yield step.retried, step.retried, *limit
        for group, stay in step.stays.items():
            entry = self.rules.groups[group]
            if entry.max_retries is not None and group in retried.names:
                yield (group, stay.first.number), group, entry.max_retries, entry.places["max_retries"]


class Visits(_Count):
    check = budgets.visit_limit

    def tallies(self, step: RunStep) -> Iterator[tuple[Hashable, str, int, Place]]:
        if step.retried is not None:
            return
        if limit := self.rules.profile(step.state).strictest("max_visits"):
            yield step.state, step.state, *limit
        for group in step.stays:
            entry = self.rules.groups[group]
            if entry.max_visits is not None and step.enters(group):
                yield (group,), group, entry.max_visits, entry.places["max_visits"]


class Timeout(Monitor):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules)
        self.follows = [name]
        self._name, self._entry = name, entry

    def lasted(self, step: RunStep, until: int) -> Iterator[Verdict]:
        name, entry = self._name, self._entry
        first, state = (step.stays[name].first, name) if entry.members else (step, step.state)
        facts = state, until - first.began, entry.timeout, entry.places["timeout"]
        return self.said(budgets.timeout, step, step.visit(name), *facts)


class Tally(Monitor):
    """`steps` or `retries` of `limits`."""

    def __init__(self, rules: Machine, limit: str) -> None:
        super().__init__(rules)
        self._limit, self._used = limit, 0

    def _counts(self, step: RunStep) -> bool:
        return not step.repeats and (self._limit == "steps" or step.retried is not None)

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        if self._counts(step):
            yield from self.said(budgets.over_budget, step, self._limit, self._limit, self._used + 1)

    def began(self, step: RunStep) -> None:
        self._used += self._counts(step)


class Spending(Monitor):
    """`duration`, `tokens` or `cost` of `limits`. Only a step's end shows what it used."""

    def __init__(self, rules: Machine, limit: str, start: int) -> None:
        super().__init__(rules)
        self._limit, self._start = limit, start
        self._used: float | None = None

    def spend(self, step: RunStep) -> None:
        if self._limit != "duration" and (amount := getattr(step, self._limit)) is not None:
            self._used = (self._used or 0) + amount

    def lasted(self, step: RunStep, until: int) -> Iterator[Verdict]:
        used = until - self._start if self._limit == "duration" else self._used or 0
        return self.said(budgets.over_budget, step, self._limit, self._limit, used)

    def finished(self, last: RunStep | None, length: int) -> Iterator[Verdict]:
        limit = self._limit
        if (used := length if limit == "duration" else self._used) is not None:
            return self.said(budgets.over_budget, last, limit, limit, used)
        place = self.rules.keys.limits.places[limit]
        return self.said(not_recorded, last, None, "the run", f"limits.{limit}", [limit], place)


def watches(rules: Machine, start: int) -> Iterator[Monitor]:
    for key, kind in (("max_retries", Retries), ("max_visits", Visits)):
        if rules.having(key):
            yield kind(rules)
    yield from (Timeout(rules, name, entry) for name, entry in rules.having("timeout"))
    for limit in rules.keys.limits.places:
        yield Tally(rules, limit) if limit in ("steps", "retries") else Spending(rules, limit, start)
