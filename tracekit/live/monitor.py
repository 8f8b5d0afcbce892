"""Rules applied to one run, step by step. The guard uses this for all rules, and `lint` for those with no columns."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.checks.not_recorded import too_much_work
from tracekit.checks.rule import Breach, Moment, Rule
from tracekit.conditions.names import SAID_NEXT
from tracekit.errors import ConditionLimitError
from tracekit.facts.amounts import CountExceeds
from tracekit.facts.query import Answer, Fold, History, Query
from tracekit.facts.step import RunStep
from tracekit.rules.machine import Machine

# The other moments are about a merged step as a whole.
_AT_A_RECORD = (Moment.BEGIN, Moment.UNDECLARED, Moment.RESULT, Moment.END, Moment.REPLY, Moment.FINISH)


class Verdict(NamedTuple):
    rule: Rule
    breach: Breach
    step: RunStep

    @property
    def once(self) -> Hashable:
        """Verdicts of one run that share this are reported once. Each call answers for itself."""
        rule, breach, step = self
        key = object() if rule.scope.moment is Moment.CALL else breach.once
        key = key or (object() if rule.of_calls else step.visit(rule.scope.group))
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
        self.at_move_end, self.at_reply = at(Moment.END), at(Moment.REPLY)
        folds = dict.fromkeys(query for rule in rules for query in rule.queries() if isinstance(query, Fold))
        self.folds: list[Fold[Any, Any]] = [fold for fold in folds if not names.isdisjoint(fold.follows)]
        self.folds_at_begin = [fold for fold in self.folds if type(fold).began is not Fold.began]
        counts = {rule: [query for query in rule.asked if isinstance(query, CountExceeds)] for rule in own}
        self.counts = {rule: found for rule, found in counts.items() if found or rule.scope.move}


class RuleIndex(dict[str, StateRules]):
    def __init__(self, machine: Machine, rules: Sequence[Rule]) -> None:
        self._machine, self.rules = machine, rules

    def __missing__(self, state: str) -> StateRules:
        self[state] = found = StateRules(self._machine, self.rules, state)
        return found


class StepFacts:
    __slots__ = ("_history", "_step", "state")

    def __init__(self, step: RunStep, history: History) -> None:
        self.state, self._step, self._history = step.state, step, history

    def __getitem__(self, query: Query[Answer]) -> Answer:
        return query.answer(self._step, self._history)


class Monitor:
    def __init__(self, index: RuleIndex, history: History, counts: Counter[Rule] | None = None) -> None:
        """With `counts`, which gets how many steps each rule judged, too much work is an error and no finding."""
        self.index, self.history, self._counts = index, history, counts
        self._awaiting_reply: list[RunStep] = []
        self._moves: set[tuple[Rule, int]] = set()
        self._owing: dict[tuple[Rule, Hashable], RunStep] = {}

    def judge(self, rules: Sequence[Rule], step: RunStep) -> list[Verdict]:
        """Changes nothing, since the step may yet be refused."""
        verdicts, facts = [], StepFacts(step, self.history)
        for rule in rules:
            try:
                if self._is_in_scope(rule, step):
                    if self._counts is not None:
                        self._counts[rule] += 1
                    for breach in rule.verdict(facts):
                        blamed = breach.step or step
                        verdicts.append(Verdict(rule, rule.worded(breach, StepFacts(blamed, self.history)), blamed))
            except ConditionLimitError as error:
                verdicts.append(self._too_much_work(rule, step, error))
        return verdicts

    def judge_begin(self, step: RunStep) -> list[Verdict]:
        own = self.index[step.state]
        rules = own.at_move if step.lasts_on else own.at_begin
        return self.judge(rules, step) if rules else []

    def begin(self, step: RunStep) -> None:
        own = self.index[step.state]
        if own.counts:
            self._count(own.at_move if step.lasts_on else own.at_begin, step)
        for fold in own.folds_at_begin:
            with contextlib.suppress(ConditionLimitError):  # It was reported when the step was judged.
                fold.began(step, self.history)
        for rule in own.at_finish:
            self._owing[rule, step.visit(rule.scope.group) if rule.scope.group else step] = step

    def end(self, step: RunStep) -> list[Verdict]:
        own, verdicts = self.index[step.state], []
        if rules := own.at_move_end if step.lasts_on else own.at_end:
            verdicts = self._judge_now(rules, step)
        if own.at_reply and SAID_NEXT in step.values:
            verdicts += self._judge_now(own.at_reply, step)
        elif own.at_reply:
            self._awaiting_reply.append(step)
        try:
            for fold in own.folds:
                fold.ended(step, self.history)
        except ConditionLimitError as error:
            verdicts.append(self._too_much_work(self.index.rules[0], step, error))
        return verdicts

    def reply(self, text: str | None) -> Iterator[Verdict]:
        """The agent has said something, or will say no more."""
        steps, self._awaiting_reply = self._awaiting_reply, []
        for step in steps:
            step.values = {**step.values, SAID_NEXT: text}
            yield from self._judge_now(self.index[step.state].at_reply, step)

    def finish(self) -> Iterator[Verdict]:
        yield from self.reply(None)
        yield from (verdict for (rule, _), step in self._owing.items() for verdict in self.judge([rule], step))

    def _judge_now(self, rules: Sequence[Rule], step: RunStep) -> list[Verdict]:
        """For a step that can no longer be refused."""
        verdicts = self.judge(rules, step)
        self._count(rules, step)
        return verdicts

    def _too_much_work(self, rule: Rule, step: RunStep, error: ConditionLimitError) -> Verdict:
        if self._counts is not None:
            raise error
        return Verdict(rule, too_much_work(step.state, error), step)

    def _is_in_scope(self, rule: Rule, step: RunStep) -> bool:
        scope = rule.scope
        if step.repeats and not scope.repeats and scope.moment in _AT_A_RECORD:
            return False
        if scope.move and scope.group and (rule, step.visit(scope.group)) in self._moves:
            return False
        if len(scope.where) == 1:
            return scope.where[0].answer(step, self.history)
        return not scope.where or all(query.answer(step, self.history) for query in scope.where)

    def _count(self, rules: Sequence[Rule], step: RunStep) -> None:
        counts = self.index[step.state].counts
        for rule in filter(counts.__contains__, rules):
            with contextlib.suppress(ConditionLimitError):
                if self._is_in_scope(rule, step):
                    for query in counts[rule]:
                        query.count(step, self.history)
                    if rule.scope.move and rule.scope.group:
                        self._moves.add((rule, step.visit(rule.scope.group)))
