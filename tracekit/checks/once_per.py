"""A step succeeded a second time for the same value.

Someone was charged twice, or got two pull requests. Failed tries do not count. Make the agent look for the
earlier result first, or make the tool idempotent.

Example:
    states: {create_pr: {once_per: args.ticket}}
    create_pr (ticket T-1) > create_pr (ticket T-1)
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, state_scope
from tracekit.conditions.names import is_of
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.own import IsEmpty
from tracekit.facts.query import Computed, Facts, Fold, History
from tracekit.facts.step import Key, RunStep
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import FIELDS, RuleKey
from tracekit.wording import listing, values_of

KEY = RuleKey[tuple[str, ...]](
    StateRuleKeys, "once_per", FIELDS, "It may succeed only once for each value of these fields."
)
CHECK = Check("duplicate-effect", [KEY.name], __doc__, merges=True)


class _Effects(Struct):
    running: dict[RunStep, Key] = field(default_factory=dict)
    first: dict[Key, RunStep] = field(default_factory=dict)
    """For each value, the success that began first."""
    keyless: dict[int, RunStep | None] = field(default_factory=dict)
    """For each visit, a success without the value, unless another has it."""


class _Blamed(Fold[RunStep | None, _Effects]):
    """The step that repeats an effect, or that lacks the value to tell by."""

    def __init__(self, rule: Rule, paths: Sequence[str]) -> None:
        self.follows, self._group, self._moment = rule.scope.states, rule.scope.group, rule.scope.moment
        self._rule, self._paths = rule, paths

    def empty(self) -> _Effects:
        return _Effects()

    def _key(self, step: RunStep) -> Key:
        return (self._group or step.state, *step.key(self._paths))

    def _are_apart(self, one: RunStep, other: RunStep) -> bool:
        """A visit to a group is one effect, and so are merged heartbeats. Merged calls are each an effect."""
        return one.visit(self._group) != other.visit(self._group) or not (self._group or one.lasts_on or other.lasts_on)

    def began(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        if self._moment is Moment.BEGIN and self._rule.applies_to(step, history):
            memory.running[step] = self._key(step)

    def ended(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        memory.running.pop(step, None)
        if not (step.succeeded and self._rule.applies_to(step, history)):
            return
        if None in (key := self._key(step)):
            memory.keyless.setdefault(step.visit(self._group), step)
        else:
            memory.keyless[step.visit(self._group)] = None
            memory.first[key] = min(memory.first.get(key, step), step, key=lambda each: each.began)

    def answer(self, step: RunStep, history: History) -> RunStep | None:
        effects, key = self.memory(history), self._key(step)
        if self._moment is Moment.FINISH:
            return effects.keyless.get(step.visit(self._group))
        if self._moment is Moment.END and not step.succeeded:
            return None
        if None in key:
            return None if self._group else step
        others = [effects.first[key]] if key in effects.first else []
        if self._moment is Moment.BEGIN:
            others += [other for other, theirs in effects.running.items() if theirs == key]
        other = next((other for other in others if self._are_apart(step, other)), None)
        return other and max(step, other, key=lambda each: each.began)


class OncePer(Rule):
    irreversible = True

    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, paths: Sequence[str], moment: Moment) -> None:
        super().__init__(machine, state_scope(machine, name, moment, repeats=True))
        self.paths, self.place, self.provisional = paths, entry.places[KEY.name], moment is Moment.BEGIN
        self.blamed = self.ask(_Blamed(self, paths))
        self.screen = Computed(lambda *signs: any(signs), CountExceeds(1, same=paths), *map(IsEmpty, paths))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if (blamed := step[self.blamed]) is None:
            return
        state, values = blamed.state, [blamed.value(path) for path in self.paths]
        if None in values:
            yield replace(not_recorded(state, KEY.name, self.place, self.paths, values), step=blamed)
        else:
            yield Breach(
                CHECK,
                f"Done twice: {state} with {values_of(self.paths, values)}",
                "make the agent use the earlier result, or make the tool idempotent",
                f"{state} may succeed once per {listing(self.paths, 'and')}",
                self.place,
                step=blamed,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    for name, entry, paths in machine.having(KEY):
        moments = (
            [Moment.BEGIN] * (not is_of("result", paths)) + [Moment.END] + [Moment.FINISH] * (name in machine.groups)
        )
        yield from (OncePer(machine, name, entry, paths, moment) for moment in moments if paths)
