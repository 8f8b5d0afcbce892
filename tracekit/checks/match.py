"""A `match` that needs arguments cannot be judged on a call that recorded none, or only their beginning.

Nor can one on a shell line that cannot be parsed.
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import CHECK as NOT_RECORDED
from tracekit.checks.rule import Breach, Moment, Rule, Scope
from tracekit.conditions.names import ARGS_GAP, is_of, reference
from tracekit.facts.own import ValueAt, values_at
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = NOT_RECORDED
_WORDS = {
    "absent": ("no arguments", "make the instrumentation record the tools' arguments"),
    "cut": ("only a part of its arguments", "raise the limit on an attribute's length"),
    None: ("arguments that cannot be parsed", "read them with `tracekit show --content`"),
}


class MatchNeedsArguments(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MATCH))
        self.gap = self.ask(ValueAt(ARGS_GAP))
        self.matches = [
            (state, condition, self.ask(values_at([str(reference(name).path) for name in condition.names])))
            for state, condition in machine.matches.items()
        ]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        gap = step[self.gap]
        for state, condition, values in self.matches:
            if held := condition.holds(*step[values]):
                return
            if gap and is_of("args", condition.names):
                held = condition.holds(*condition.without_args(step[values]))
            if held is None and (condition.reads_a_call or (gap and is_of("args", condition.names))):
                lack, hint = _WORDS[gap]
                message = f"Not recorded: {step.state} has {lack}, so it may be {state}"
                yield Breach(CHECK, message, hint, "`match` cannot be judged without it", condition.place, once=lack)
                return


def rules(machine: Machine) -> Iterator[Rule]:
    if any(is_of("args", condition.names) for condition in machine.matches.values()):
        yield MatchNeedsArguments(machine)
