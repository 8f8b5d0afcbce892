"""A `match` that needs arguments cannot be judged on a call that recorded none, or only their beginning."""

from collections.abc import Iterator

from tracekit.checks.not_recorded import CHECK as NOT_RECORDED
from tracekit.checks.rule import Breach, Moment, Rule, Scope
from tracekit.conditions.names import ARGS_GAP, is_of, reference
from tracekit.facts.own import ValueAt, values_at
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = NOT_RECORDED


class MatchNeedsArguments(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MATCH))
        self.gap = self.ask(ValueAt(ARGS_GAP))
        self.matches = [
            (state, condition, self.ask(values_at([str(reference(name).path) for name in condition.names])))
            for state, condition in machine.matches.items()
        ]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for state, condition, values in self.matches:
            if condition.holds(*step[values]):
                return
            if is_of("args", condition.names) and condition.holds(*condition.without_args(step[values])) is None:
                is_cut = step[self.gap] == "cut"
                lack = "only a part of its" if is_cut else "no"
                yield Breach(
                    CHECK,
                    f"Not recorded: {step.state} has {lack} arguments, so it may be {state}",
                    "raise the limit on an attribute's length"
                    if is_cut
                    else "make the instrumentation record the tools' arguments",
                    "`match` cannot be judged without it",
                    condition.place,
                    once="arguments",
                )
                return


def rules(machine: Machine) -> Iterator[Rule]:
    if any(is_of("args", condition.names) for condition in machine.matches.values()):
        yield MatchNeedsArguments(machine)
