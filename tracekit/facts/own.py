"""Queries about the step itself."""

import re
from collections.abc import Sequence

from tracekit.conditions.names import OF_THE_STEP
from tracekit.facts.query import Answer, History, Query
from tracekit.facts.step import RunStep
from tracekit.model import Outcome
from tracekit.rules.transitions import TransitionKind


class Attribute(Query[Answer]):
    """An attribute of `RunStep`, which `batch` has as a column."""

    def __init__(self, name: str) -> None:
        self.name = name

    def answer(self, step: RunStep, history: History) -> Answer:
        return getattr(step, self.name)  # type: ignore[no-any-return]


STATE = Attribute[str]("state")
ACTOR = Attribute[str | None]("actor")
EVENT = Attribute[str | None]("event")
FAILED = Attribute[bool]("failed")
TRIAL = Attribute[bool]("trial")
SOURCE = Attribute[str | None]("source")
SOURCE_FAILED = Attribute[bool]("source_failed")
TRANSITION_KIND = Attribute[TransitionKind]("transition_kind")
RETRIED = Attribute[str | None]("retried")
IS_RETRY = Attribute[bool]("is_retry")
BESIDE = Attribute[str | None]("beside")
LEFT_OWING = Attribute[Sequence[Sequence[str]] | None]("left_owing")
WAS = Attribute[str | None]("was")
CLAIMED = Attribute[str | None]("claimed")
TOOL = Attribute[str | None]("tool")
IS_CALL = Attribute[bool]("is_call")
OUTCOME = Attribute[Outcome | None]("outcome")
OWED = Attribute[Sequence[str] | None]("owed")
OVERLAPS = Attribute[bool]("overlaps")  # It began before the step before it had ended. Only for a rule's `screen`.


class _Itself(Query[RunStep]):
    def answer(self, step: RunStep, history: History) -> RunStep:
        return step


ITSELF = _Itself()


class ValueAt(Query[str | None]):
    def __init__(self, path: str) -> None:
        self.path, self._is_data = path, path not in OF_THE_STEP

    def answer(self, step: RunStep, history: History) -> str | None:
        return step.values.get(self.path) if self._is_data else step.value(self.path)


class IsEmpty(ValueAt):
    """The path, if the step has nothing there."""

    BLANKS = ("", "[]", "{}")

    def answer(self, step: RunStep, history: History) -> str | None:
        return self.path if (step.value(self.path) or "").strip() in self.BLANKS else None


class Matches(Query[bool]):
    """Whether the text at a path has a match for a pattern, which both Python and Polars must be able to read."""

    def __init__(self, path: str, pattern: str) -> None:
        self.path, self.pattern = path, pattern

    def answer(self, step: RunStep, history: History) -> bool:
        return (text := step.values.get(self.path)) is not None and re.search(self.pattern, text) is not None


class ListOf(Query[Sequence[Answer]]):
    def __init__(self, parts: Sequence[Query[Answer]]) -> None:
        self.parts = parts

    def answer(self, step: RunStep, history: History) -> Sequence[Answer]:
        return [part.answer(step, history) for part in self.parts]


def values_at(paths: Sequence[str]) -> ListOf[str | None]:
    return ListOf([ValueAt(path) for path in paths])


class Enters(Query[bool]):
    """Whether the step begins its visit to a group. For a name that is no group's, every step does."""

    def __init__(self, name: str) -> None:
        self.name = name

    def answer(self, step: RunStep, history: History) -> bool:
        return step.visit(self.name) == step.number
