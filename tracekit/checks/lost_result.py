"""The model called a tool, got no result, and continued.

Whatever the agent said next about that call is a guess. Give the model a result for every call, also when the tool
fails or times out. A guard reports it when the run finishes, for a call that was still running when the agent spoke
and that never ended.

Example:
    extends: recommended
    pay (no result) > "It is paid"
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Requirement, Rule, Scope, is_on
from tracekit.conditions.names import LOST
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = Check(
    "lost-result", [], __doc__, default="off", reads=[LOST, "args"], needs=Requirement([LOST], "the model's tool calls")
)


class LostResult(Rule):
    of_calls = True

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MARK, mark=LOST))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        yield Breach(
            CHECK,
            f"Lost result: {step.state} was asked for and gave no result, and the model went on",
            "give the model a result for every call, also one that fails or times out",
        )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield LostResult(machine)
