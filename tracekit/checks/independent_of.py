"""`independent_of` holds in both directions: whichever of the two steps comes second is refused."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.checks import by
from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Moment, Rule, state_scope
from tracekit.facts.own import STATE
from tracekit.facts.query import Computed, Facts, Fold, History, Query
from tracekit.facts.step import RunStep
from tracekit.rules.document import Name
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import STATES, RuleKey
from tracekit.wording import listing

KEY = RuleKey[tuple[Name, ...]](
    StateRuleKeys, "independent_of", STATES, "States that its actor must not also have done in the run."
)
CHECK = by.CHECK


class _Done(Struct):
    own: dict[str | None, list[RunStep]] = field(default_factory=dict)
    """By actor, the steps that no finding is about yet."""
    others: dict[str | None, RunStep] = field(default_factory=dict)
    nameless: RunStep | None = None


class IndependentOf(Rule, Fold[list[tuple[RunStep, RunStep | None]], _Done]):
    """Its answer has each step to blame, with the other step of the same actor, or None if it has no actor."""

    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, others: Sequence[str]) -> None:
        self.subject, self.others, self.place = name, others, entry.places[KEY.name]
        self.follows = [name, *others]
        super().__init__(machine, replace(state_scope(machine, name, repeats=True), states=self.follows))
        self.screen = Computed(lambda state: machine.is_any(state, [name]), STATE)
        self.ask(self)

    def restrict(self, condition: Query[bool], moment: Moment) -> None:
        """Other steps are still compared with those for which it holds."""
        self.applies = self.ask(condition)

    def empty(self) -> _Done:
        return _Done()

    def _sides(self, step: RunStep, history: History) -> tuple[bool, bool]:
        is_own = self.machine.is_any(step.state, [self.subject]) and self.applies_to(step, history)
        return is_own, self.machine.is_any(step.state, self.others)

    def began(self, step: RunStep, history: History) -> None:
        memory = self.memory(history)
        is_own, is_other = self._sides(step, history)
        memory.nameless = _nameless(memory.nameless, step)
        if is_other:
            memory.others.setdefault(step.actor, step)
            del memory.own.get(step.actor, [])[:]
        if is_own:
            memory.own.setdefault(step.actor, []).append(step)

    def answer(self, step: RunStep, history: History) -> list[tuple[RunStep, RunStep | None]]:
        (is_own, is_other), done = self._sides(step, history), self.memory(history)
        blamed: list[tuple[RunStep, RunStep | None]] = []
        nameless = _nameless(done.nameless, step)
        if nameless and (is_own or done.own) and (is_other or done.others):
            blamed.append((nameless, None))
        if step.actor is not None:
            first = done.others.get(step.actor)
            own = [step] * bool(is_own and first) + (done.own.get(step.actor, []) if is_other else [])
            blamed += [(each, first or step) for each in own if each.number != (first or step).number]
        return blamed

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for own, other in step[self]:
            if other is None:
                yield replace(not_recorded(own.state, KEY.name, self.place, ["actor"]), step=own)
            else:
                yield Breach(
                    CHECK,
                    f"Wrong actor: {own.actor} did both {other.state} and {own.state}",
                    f"give {own.state} to another actor",
                    f"{own.state} must be independent of: {listing(self.others)}",
                    self.place,
                    step=own,
                )


def _nameless(earlier: RunStep | None, step: RunStep) -> RunStep | None:
    """The first step with no actor. A heartbeat may name the actor of the step that it repeats."""
    is_replaced = earlier is None or (step.lasts_on and step.number == earlier.number)
    return earlier if not is_replaced else step if step.actor is None else None


def rules(machine: Machine) -> Iterator[Rule]:
    return (IndependentOf(machine, *each) for each in machine.having(KEY))
