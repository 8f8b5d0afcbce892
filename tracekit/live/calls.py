"""The rules that judge a live run's calls by their names, wherever each stands in the table."""

import copy

from tracekit.checks.registry import rules_of
from tracekit.checks.rule import Moment
from tracekit.facts.query import History
from tracekit.facts.step import RunStep
from tracekit.live.monitor import Monitor, RuleIndex, Verdict
from tracekit.rules.machine import Machine, per_machine


@per_machine
def call_index(machine: Machine) -> RuleIndex:
    return RuleIndex(machine, [rule for rule in rules_of(machine) if rule.of_calls])


class CallMonitor:
    def __init__(self, machine: Machine, history: History) -> None:
        self._machine, self._monitor = machine, Monitor(call_index(machine), history)

    def _named(self, call: RunStep) -> RunStep | None:
        if call.values.get("args") is None or (state := self._machine.state_named(call.name)) is None:
            return None
        named = copy.copy(call)
        named.state = state
        return named

    def judge(self, call: RunStep) -> list[Verdict]:
        named = self._named(call)
        return self._monitor.judge(self._monitor.index[named.state].at_begin, named) if named else []

    def end(self, call: RunStep) -> list[Verdict]:
        if (named := self._named(call)) is None:
            return []
        named.lasts_on, named.succeeded = False, not call.failed
        return self._monitor.end(named)

    def mark(self, step: RunStep, path: str, text: str) -> list[Verdict]:
        """Judge the step as if a reader had put this text at the path."""
        marked = copy.copy(step)
        marked.state, marked.values = self._machine.state_named(step.name) or "", {path: text}
        rules = [rule for rule in self._monitor.index[marked.state].at[Moment.MARK] if rule.scope.mark == path]
        return self._monitor.judge(rules, marked)
