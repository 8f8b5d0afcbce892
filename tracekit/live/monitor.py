"""Rules applied to one run, step by step. The guard uses this for all rules, and `lint` for those with no columns."""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.checks.not_recorded import too_much_work
from tracekit.checks.rule import Breach, Moment, Rule
from tracekit.errors import ConditionLimitError
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.query import Answer, Fold, History, Query
from tracekit.facts.step import RunStep
from tracekit.rules.machine import Machine

# The other moments are about a merged step as a whole.
_AT_A_RECORD = (Moment.BEGIN, Moment.UNDECLARED, Moment.RESULT, Moment.END, Moment.FINISH)


class Verdict(NamedTuple):
    rule: Rule
    breach: Breach
    step: RunStep

    @property
    def once(self) -> Hashable:
        """Verdicts of one run that share this are reported once. Each tool call answers for itself."""
        rule, breach, step = self
        key = object() if rule.scope.moment is Moment.CALL else breach.once or step.visit(rule.scope.group)
        return rule.origin, breach.check.name, key


class StateRules:
    """The rules and folds that concern one state."""

    def __init__(self, machine: Machine, rules: Sequence[Rule], state: str) -> None:
        def at(*moments: Moment) -> list[Rule]:
            return [rule for rule in own if rule.scope.moment in moments]

        names = machine.profile(state).names
        own = [rule for rule in rules if not names.isdisjoint(rule.scope.states)]
        self.at = {moment: at(moment) for moment in Moment}
        # The guard looks these up at every step, and an attribute is quicker than a key.
        self.at_begin, self.at_length, self.at_finish = at(Moment.BEGIN), at(Moment.LENGTH), at(Moment.FINISH)
        self.at_end, self.at_move = at(Moment.RESULT, Moment.END), at(Moment.BEGIN, Moment.RESULT)
        self.at_move_end = at(Moment.END)
        folds = dict.fromkeys(query for rule in rules for query in rule.queries() if isinstance(query, Fold))
        self.folds: list[Fold[Any, Any]] = [fold for fold in folds if not names.isdisjoint(fold.follows)]
        counts = {rule: [query for query in rule.asked if isinstance(query, CountExceeds)] for rule in own}
        self.counts = {rule: found for rule, found in counts.items() if found or rule.scope.move}


class RuleIndex(dict[str, StateRules]):
    def __init__(self, machine: Machine, rules: Sequence[Rule]) -> None:
        self._machine, self._rules = machine, rules

    def __missing__(self, state: str) -> StateRules:
        self[state] = found = StateRules(self._machine, self._rules, state)
        return found


class StepFacts:
    __slots__ = ("_history", "_step", "state")

    def __init__(self, step: RunStep, history: History) -> None:
        self.state, self._step, self._history = step.state, step, history

    def __getitem__(self, query: Query[Answer]) -> Answer:
        return query.answer(self._step, self._history)


class Monitor:
    def __init__(self, index: RuleIndex, start: int, may_raise: bool = False) -> None:
        self.index, self.history, self._may_raise = index, History(start), may_raise
        self._moves: set[tuple[Rule, int]] = set()
        self._owing: dict[tuple[Rule, Hashable], RunStep] = {}

    def judge(self, rules: Sequence[Rule], step: RunStep) -> list[Verdict]:
        """Changes nothing, since the step may yet be refused."""
        verdicts, facts = [], StepFacts(step, self.history)
        for rule in rules:
            try:
                if self._is_in_scope(rule, step):
                    verdicts += [Verdict(rule, breach, breach.step or step) for breach in rule.verdict(facts)]
            except ConditionLimitError as error:
                if self._may_raise:
                    raise
                verdicts.append(Verdict(rule, too_much_work(step.state, error), step))
        return verdicts

    def judge_begin(self, step: RunStep) -> list[Verdict]:
        own = self.index[step.state]
        rules = own.at_move if step.lasts_on else own.at_begin
        return self.judge(rules, step) if rules else []

    def begin(self, step: RunStep) -> None:
        own = self.index[step.state]
        if own.counts:
            self._count(own.at_move if step.lasts_on else own.at_begin, step)
        for fold in own.folds:
            fold.began(step, self.history[fold])
        for rule in own.at_finish:
            self._owing[rule, step.visit(rule.scope.group) if rule.scope.group else step] = step

    def end(self, step: RunStep) -> list[Verdict]:
        own, verdicts = self.index[step.state], []
        if rules := own.at_move_end if step.lasts_on else own.at_end:
            verdicts = self.judge(rules, step)
            self._count(rules, step)
        for fold in own.folds:
            fold.ended(step, self.history[fold])
        return verdicts

    def finish(self) -> Iterator[Verdict]:
        return (verdict for (rule, _), step in self._owing.items() for verdict in self.judge([rule], step))

    def _is_in_scope(self, rule: Rule, step: RunStep) -> bool:
        scope = rule.scope
        if step.repeats and not scope.repeats and scope.moment in _AT_A_RECORD:
            return False
        if scope.move and scope.group and (rule, step.visit(scope.group)) in self._moves:
            return False
        return not scope.where or all(query.answer(step, self.history) for query in scope.where)

    def _count(self, rules: Sequence[Rule], step: RunStep) -> None:
        counts = self.index[step.state].counts
        for rule in rules:
            with contextlib.suppress(ConditionLimitError):  # It was reported when the step was judged.
                if rule in counts and self._is_in_scope(rule, step):
                    for query in counts[rule]:
                        query.count(step, self.history)
                    if rule.scope.move and rule.scope.group:
                        self._moves.add((rule, step.visit(rule.scope.group)))
