"""The run ended on a limit of steps, tokens, errors, time or cost.

The agent did not finish; it was stopped. Look for a loop or a repeated error in its last steps. If the work is just
long, raise the limit in the agent. Tell a guard with `guard.finish(limit="steps")`.

Example:
    extends: recommended
    search > read > search (the framework stops at its limit of steps)
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Requirement, Rule, Scope, is_on
from tracekit.conditions.names import LIMIT
from tracekit.facts.own import ValueAt
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = Check(
    "cut-off", [], __doc__, identity="run", default="off", reads=[LIMIT], needs=Requirement([LIMIT], "why a run ended")
)


class CutOff(Rule):
    of_calls = True

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MARK, mark=LIMIT))
        self.limit = self.ask(ValueAt(LIMIT))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        limit = step[self.limit]
        yield Breach(
            CHECK,
            f"Cut off: the run ended on its limit of {limit}",
            "look for a loop or a repeated error in its last steps, or raise the agent's limit",
            f"a run ends before its limit of {limit}",
            once="limit",
        )


def rules(machine: Machine) -> Iterator[Rule]:
    if is_on(CHECK, machine):
        yield CutOff(machine)
