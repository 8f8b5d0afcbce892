"""A `match` that needs arguments cannot be judged on a call that recorded none, or only their beginning.

Nor can one on a shell line that cannot be parsed.
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import CHECK as NOT_RECORDED
from tracekit.checks.rule import Breach, Moment, Rule, Scope
from tracekit.conditions.condition import Condition
from tracekit.conditions.names import ARGS_GAP, is_of, reference
from tracekit.facts.conditions import ValueFor
from tracekit.facts.own import ValueAt
from tracekit.facts.query import Computed, Facts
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
        self.matches = [(state, each, self.ask(self._outcome(each))) for state, each in machine.matches.items()]

    def _outcome(self, condition: Condition) -> Computed[bool | None]:
        """Whether the step matches. It is None only if the arguments are why that is unknown."""
        reads_args = is_of("args", condition.names)

        def outcome(gap: str | None, *values: str | None) -> bool | None:
            if held := condition.holds(*values):
                return True
            if gap and reads_args:
                return None if condition.holds(*condition.without_args(values)) is None else False
            return None if held is None and condition.reads_a_call else False

        return Computed(
            outcome, self.gap, *(ValueFor(condition, str(reference(name).path)) for name in condition.names)
        )

    def verdict(self, step: Facts) -> Iterator[Breach]:
        for state, condition, outcome in self.matches:
            if step[outcome]:
                return
            if step[outcome] is None:
                lack, hint = _WORDS[step[self.gap]]
                message = f"Not recorded: {step.state} has {lack}, so it may be {state}"
                yield Breach(CHECK, message, hint, "`match` cannot be judged without it", condition.place, once=lack)
                return


def rules(machine: Machine) -> Iterator[Rule]:
    if any(is_of("args", condition.names) for condition in machine.matches.values()):
        yield MatchNeedsArguments(machine)
