"""Queries about how often, how long and how much.

Each has a threshold, and gives one answer for all amounts within it. So `batch` has few distinct answers to judge.
"""

from collections import Counter
from collections.abc import Hashable, Sequence

from tracekit.facts.query import Fold, History, Query
from tracekit.facts.step import RunStep


class CountExceeds(Fold[bool, Counter[Hashable]]):
    """Whether the rule has judged more than `most` steps, this one included.

    It counts apart the steps that differ in the fields `same`, in the attribute `per`, or in their visit to `group`.
    """

    def __init__(self, most: int, per: str | None = None, group: str | None = None, same: Sequence[str] = ()) -> None:
        self.most, self.per, self.group, self.same = most, per, group, same

    def empty(self) -> Counter[Hashable]:
        return Counter()

    def _key(self, step: RunStep) -> Hashable:
        return self.per and getattr(step, self.per), self.group and step.visit(self.group), step.key(self.same)

    def count(self, step: RunStep, history: History) -> None:
        self.memory(history)[self._key(step)] += 1

    def answer(self, step: RunStep, history: History) -> bool:
        return self.memory(history)[self._key(step)] >= self.most


class Lasted(Fold[int | None, dict[int, int]]):
    """The nanoseconds that the step has lasted, or its visit to `group`. 0 if within `most`, and None if not known."""

    def __init__(self, most: int, group: str | None) -> None:
        self.most, self.group, self.follows = most, group, [group] if group else []

    def empty(self) -> dict[int, int]:
        return {}

    def began(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        memory.setdefault(step.visit(self.group), step.began)

    def answer(self, step: RunStep, history: History) -> int | None:
        lasted = step.until - self.memory(history).get(step.visit(self.group), step.began)
        return lasted if lasted > self.most else 0


class Spent(Query[float | None]):
    """The run's `duration`, `tokens` or `cost` so far. 0 if within `most`, and None if not known."""

    def __init__(self, measure: str, most: float) -> None:
        self.measure, self.most = measure, most

    def answer(self, step: RunStep, history: History) -> float | None:
        used = step.until - history.start if self.measure == "duration" else history.used.get(self.measure)
        return used if used is None or round(used, 9) > self.most else 0


class Silence(Query[int | None]):
    """The nanoseconds from the run's last sign of life to the input's end. 0 if within `most`, None if not known."""

    def __init__(self, most: int) -> None:
        self.most = most

    def answer(self, step: RunStep, history: History) -> int | None:
        return 0  # A live run ends with a sign of life.
