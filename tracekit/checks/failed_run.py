"""A run ended in failure: its last step failed or is a failure state, or its root span failed.

Every move may have been legal, and still the work was not done. Look at the error in the trace. If some failures
are expected, make this check a warning under `checks`.

Example:
    {verify: [pay], pay: [ship]}
    verify > pay!
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import FAILED, OUTCOME
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine

CHECK = Check("failed-run", ["failure"], __doc__, is_outcome=True)


class FailedRun(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.RUN_END))
        self.outcome, self.failed = self.ask(OUTCOME), self.show(FAILED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.outcome] != "failed":
            return
        machine, state = self.machine, step.state
        if not state:
            cause = "the agent failed before any declared step"
        elif machine.profile(state).failure:
            cause = f"it ended in {state}"
        else:
            cause = f"{state} failed, and nothing followed" if step[self.failed] else f"the agent failed after {state}"
        yield Breach(
            CHECK,
            f"Failed run: {cause}",
            "look at the error in the trace; if failures are expected, set `failed-run: warning` in `checks`",
            place=machine.profile(state).place if state else machine.keys.place,
        )


def rules(machine: Machine) -> Iterator[Rule]:
    if machine.judges_endings:
        yield FailedRun(machine)
