"""Queries that evaluate a condition, and give its names their values."""

from typing import Any

from tracekit.conditions.condition import Condition
from tracekit.conditions.evaluate import UNSEEN
from tracekit.conditions.logs import KeyedLog, ListView, MapView
from tracekit.conditions.names import (
    ARGS_GAP,
    ASSISTANT_TEXTS,
    HEARD,
    OF_THE_STEP,
    PAYLOADS,
    REMEMBERED,
    SAID,
    SEEN,
    is_of,
    is_view,
    reference,
)
from tracekit.facts.own import TRIAL, ListOf, ValueAt
from tracekit.facts.query import Computed, Fold, History, Query
from tracekit.facts.related import PreviousValue
from tracekit.facts.step import RunStep
from tracekit.rules.keys import Remember
from tracekit.rules.machine import Machine, per_machine
from tracekit.values import Value, truth


class ValueFor(ValueAt):
    """A value that only this condition sees, so it may be missing where the condition does not look at it."""

    def __init__(self, condition: Condition, path: str) -> None:
        super().__init__(path)
        self.condition = condition


class Evaluated(Query[Value]):
    """The value of an expression. `parts` has whether the step is a trial, `ARGS_GAP`, and then each name's value."""

    def __init__(self, machine: Machine, condition: Condition) -> None:
        self.condition, self.given = condition, ListOf([_value_of(machine, name) for name in condition.names])
        self._own = [name.partition(".")[0] in (*PAYLOADS, *OF_THE_STEP) or name == SAID for name in condition.names]
        # For `when`, a call that recorded no arguments has none, so that `args.x is null or ...` allows for it.
        self._is_named = not condition.known.prefers_data
        gap = ValueAt(ARGS_GAP) if is_of("args", condition.names) else Computed(lambda: None)
        named = zip(condition.names, self.given.parts, strict=True)
        values = (ValueFor(condition, name) if name in (*PAYLOADS, "name") else part for name, part in named)
        self.parts = TRIAL, gap, *values

    def function(self, trial: bool, gap: str | None, *values: Any) -> Value:
        if trial:
            values = tuple(UNSEEN if self._own[at] and each is None else each for at, each in enumerate(values))
        elif gap == "cut" or (gap and self._is_named):
            values = self.condition.without_args(values)
        return self.condition.value(values)

    def answer(self, step: RunStep, history: History) -> Value:
        values = [part.answer(step, history) for part in self.given.parts]
        if step.trial or step.values.get(ARGS_GAP):
            return self.function(step.trial, step.values.get(ARGS_GAP), *values)
        return self.condition.value(values)


class Holds(Query[bool | None]):
    def __init__(self, machine: Machine, condition: Condition) -> None:
        self._value = Evaluated(machine, condition)
        self.condition, self.given, self.parts = condition, self._value.given, self._value.parts

    def function(self, *parts: Any) -> bool | None:
        return truth(self._value.function(*parts))

    def answer(self, step: RunStep, history: History) -> bool | None:
        latest, held = history.latest.get(self, (None, None))
        if latest is not step:
            history.latest[self] = _, held = step, truth(self._value.answer(step, history))
        return held


def may_hold(condition: Condition) -> Query[bool]:
    """False where the step's name and arguments alone make the condition false, whatever the run remembers."""
    own = [name for name in ("name", "args") if name in condition.names]
    gaps = [ValueAt(ARGS_GAP)] if "args" in own else []

    def function(*values: str | None) -> bool:
        return any(values[len(own) :]) or condition.holds_given(**dict(zip(own, values, strict=False))) is not False

    return Computed(function, *(ValueFor(condition, name) for name in own), *gaps)


class Remembered(Fold[ListView | MapView | None, KeyedLog]):
    """A name of `remember`, as it was when the step began. With `within`, it is unknown if a time is."""

    def __init__(self, entry: Remember) -> None:
        self.follows, self._entry = entry.states, entry

    def empty(self) -> KeyedLog:
        return KeyedLog()

    def ended(self, step: RunStep, history: History) -> None:
        if step.succeeded:
            value, *keys = (part.answer(step, history) for part in self.parts)
            if None not in keys:
                self.memory(history).put(keys, value, step.ended, -1 if step.end_time is None else step.end_time)

    def answer(self, step: RunStep, history: History) -> ListView | MapView | None:
        memory, since = self.memory(history), None
        if self._entry.within is not None and (known := memory.log.view(step.began)):
            if step.start_time is None or memory.log.times[known.stop - 1] < 0:
                return None
            since = step.start_time - self._entry.within
        return MapView(memory, step.began, since) if self._entry.by else memory.log.view(step.began, since)


class Heard(Query[Any]):
    """A view of the messages that came before the step's own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def answer(self, step: RunStep, history: History) -> Any:
        if (heard := step.values.get(HEARD)) is None:
            return None
        conversation, before = history.conversation, int(heard)
        is_recorded = step.values.get(SAID) is not None
        if self._name == ASSISTANT_TEXTS:
            texts = conversation.assistant.texts(before)
            return texts if is_recorded or texts else None
        texts = conversation.user.texts(before)
        if self._name == SEEN:
            return conversation.sources.texts(before), is_recorded or bool(texts)
        return texts if is_recorded or texts else None


@per_machine
def _memories(machine: Machine) -> dict[str, Remembered]:
    """All rules share them, so that each value is kept once."""
    return {}


def _value_of(machine: Machine, name: str) -> Query[Any]:
    if name.startswith(REMEMBERED):
        if name not in (memories := _memories(machine.whole)):
            entry = next(each for own, each in machine.keys.remember.items() if name == REMEMBERED + own)
            memories[name] = Remembered(entry)
            memories[name].parts = [Evaluated(machine, each) for each in (entry.value, *entry.by)]
        return memories[name]
    if is_view(name):
        return Heard(name)
    own, state, theirs = reference(name, machine.states)
    return PreviousValue(state, theirs or "", own) if state else ValueAt(own or "")
