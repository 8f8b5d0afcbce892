"""Watches on actors, conditions and fields, of states and of moves."""

from collections import Counter
from collections.abc import Hashable, Iterator

from tracekit.checks import budgets, data
from tracekit.conditions.names import OF_THE_STEP, PAYLOADS, reference
from tracekit.conditions.parse import Condition
from tracekit.live.history import Successes
from tracekit.live.step import Key, Monitor, RunStep, Verdict, names_result
from tracekit.rules.keys import Move, State
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import candidate_moves


class _Terms(Monitor):
    """What states and moves share: `by` and `when`."""

    def __init__(self, rules: Machine, conditions: list[Condition]) -> None:
        super().__init__(rules)
        self._references = {name: reference(name, rules.states) for each in conditions for name in each.names}
        self.sources = {state: Successes(rules, [state]) for _, state, _ in self._references.values() if state}

    def _value(self, step: RunStep, name: str) -> str | None:
        path, state, state_path = self._references[name]
        latest = self.sources[state].latest((), step.began) if state else None
        theirs = latest.step.value(state_path) if latest and state_path else None
        return step.value(path) if theirs is None and path else theirs

    def values(self, step: RunStep, condition: Condition) -> Key:
        return tuple(self._value(step, name) for name in condition.names)

    def holds(self, step: RunStep, condition: Condition) -> bool | None:
        values = self.values(step, condition)
        if step.trial and any(
            value is None and name.partition(".")[0] in (*PAYLOADS, *OF_THE_STEP)
            for name, value in zip(condition.names, values, strict=True)
        ):
            return None
        return condition.holds(*values)

    def by(self, step: RunStep, rule: State | Move, visit: Hashable) -> Iterator[Verdict]:
        if rule.by and step.actor is None:
            yield from self.lacking(step, "by", rule.places["by"], ["actor"])
        elif rule.by:
            yield from self.said(data.wrong_actor, step, visit, step.state, step.actor, rule)

    def when(self, step: RunStep, rule: State | Move) -> Iterator[Verdict]:
        if rule.when and (verdict := self.holds(step, rule.when)) is not True:
            values, place = self.values(step, rule.when), rule.places["when"]
            if verdict is None:
                yield from self.lacking(step, "when", place, rule.when.names or ["value"], values)
            else:
                yield from self.said(data.guard_failed, step, step.number, step.state, rule.when, values, place)


class When(_Terms):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        assert entry.when
        super().__init__(rules, [entry.when])
        self.follows, self.waits = [name], names_result(entry.when.names)
        self._name, self._entry = name, entry

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        if step.enters(self._name):
            yield from self.when(step, self._entry)


class By(_Terms):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules, [])
        self.follows = [name]
        self._name, self._entry = name, entry

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        return self.by(step, self._entry, step.visit(self._name))


class MoveTerms(_Terms):
    """Finds the move that a step came by, and holds the step to its terms."""

    def __init__(self, rules: Machine, moves: list[Move]) -> None:
        super().__init__(rules, [move.when for move in moves if move.when])
        self.follows = [move.to for move in moves]
        self._made: Counter[Move] = Counter()
        self._visits: set[tuple[Move, int]] = set()

    def _candidates(self, step: RunStep) -> list[Move]:
        source, failed = step.source or (None, False)
        return [] if step.repeats else candidate_moves(self.rules, source, failed, step.state, step.event)

    def _waits_for(self, step: RunStep) -> bool:
        return not step.lasts_on and any(each.when and names_result(each.when.names) for each in self._candidates(step))

    def _move(self, step: RunStep) -> Move | None:
        move = data.best_move(self._candidates(step), step.event, step.actor, lambda each: self.holds(step, each))
        # Members of a group that start together come by one move.
        return None if move is None or (move, step.visit(move.to)) in self._visits else move

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        if step.trial and any(self._may_fit(step, move) for move in self._candidates(step)):
            return
        if not self._waits_for(step):
            yield from self._terms(step, self._move(step))

    def _may_fit(self, step: RunStep, move: Move) -> bool:
        return all(verdict.check == data.not_recorded.name for verdict in self._terms(step, move))

    def began(self, step: RunStep) -> None:
        if not self._waits_for(step):
            self._count(step)

    def ended(self, step: RunStep) -> Iterator[Verdict]:
        if self._waits_for(step):
            yield from self._terms(step, self._move(step))
            self._count(step)

    def _count(self, step: RunStep) -> None:
        if move := self._move(step):
            self._made[move] += 1
            if move.to in step.stays:
                self._visits.add((move, step.visit(move.to)))

    def _terms(self, step: RunStep, move: Move | None) -> Iterator[Verdict]:
        if move is None:
            return
        if move.on and step.event is None:
            yield from self.lacking(step, "on", move.places["on"], ["event"])
        yield from self.by(step, move, None)
        yield from self.when(step, move)
        if move.max is not None and self._made[move] >= move.max:
            what = f"{step.source.state if step.source else 'the start'} -> {step.state}"
            yield from self.said(budgets.visit_limit, step, move, what, move.max, move.places["max"])


class Independence(Monitor):
    """It holds in both directions: whichever of the two steps comes second is refused."""

    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules)
        self.follows = [name, *entry.independent_of]
        self._name, self._entry = name, entry
        self._own: dict[str | None, list[RunStep]] = {}
        """By actor, the steps that no finding is about yet."""
        self._others: dict[str | None, RunStep] = {}
        self._nameless: RunStep | None = None

    def _sides(self, step: RunStep) -> tuple[bool, bool]:
        return self.rules.is_any(step.state, [self._name]), self.rules.is_any(step.state, self._entry.independent_of)

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        (is_own, is_other), entry = self._sides(step), self._entry
        nameless = self._nameless or (step if step.actor is None else None)
        if nameless and (is_own or self._own) and (is_other or self._others):
            yield from self.lacking(nameless, "independent_of", entry.places["independent_of"], ["actor"])
        if step.actor is None or step.repeats:
            return
        first = self._others.get(step.actor)
        blamed = [step] * bool(is_own and first) + (self._own.get(step.actor, []) if is_other else [])
        for own in blamed:
            also_did = (first or step).state
            yield from self.said(data.wrong_actor, own, own.visit(self._name), own.state, own.actor, entry, also_did)

    def began(self, step: RunStep) -> None:
        is_own, is_other = self._sides(step)
        if step.actor is None:
            self._nameless = self._nameless or step
        if is_other:
            self._others.setdefault(step.actor, step)
            del self._own.get(step.actor, [])[:]
        if is_own:
            self._own.setdefault(step.actor, []).append(step)


class Fields(Monitor):
    def __init__(self, rules: Machine, name: str, entry: State) -> None:
        super().__init__(rules)
        self.follows = [name]
        self._name, self._entry = name, entry
        self._of_result = names_result(entry.fields)

    def judge(self, step: RunStep) -> Iterator[Verdict]:
        early = self._of_result and not step.lasts_on
        if not step.trial:
            paths = [path for path in self._entry.fields if not (early and names_result([path]))]
            yield from (verdict._replace(provisional=early) for verdict in self._missing(step, paths))

    def ended(self, step: RunStep) -> Iterator[Verdict]:
        if self._of_result and not step.lasts_on:
            yield from self._missing(step, list(self._entry.fields))

    def _missing(self, step: RunStep, paths: list[str]) -> Iterator[Verdict]:
        missing = [path for path in paths if (step.value(path) or "").strip() in data.EMPTY]
        return self.said(data.missing_field, step, step.visit(self._name), step.state, self._entry, missing)


def watches(rules: Machine) -> Iterator[Monitor]:
    terms: list[_Terms] = [When(rules, name, entry) for name, entry in rules.having("when")]
    terms += [By(rules, name, entry) for name, entry in rules.having("by")]
    if moves := [move for move in rules.all_moves if len(move.places) > 1]:
        terms.append(MoveTerms(rules, moves))
    for watch in terms:
        yield from (watch, *watch.sources.values())
    yield from (Independence(rules, name, entry) for name, entry in rules.having("independent_of"))
    yield from (Fields(rules, name, entry) for name, entry in rules.having("fields"))
