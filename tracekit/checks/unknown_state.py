"""A run visited a state that the rules do not declare.

The agent did something that nobody planned for, or a name differs between the trace and the rules. The step is skipped,
so the moves around it are still judged. Add the state to the table, map it with `trace.rename`, or list it in
`trace.ignore`.

Example:
    {verify: [pay], pay: [ship]}
    verify > gift > pay > ship
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine
from tracekit.wording import listing, nearest

CHECK = Check("unknown-state", ["transitions"], __doc__)


class UnknownState(Rule):
    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, state = self.machine, step.state
        close = nearest(state, machine.states)
        yield Breach(
            CHECK,
            f"Unknown state: {state}",
            f"if it is {close}, set `rename: {{{state}: {close}}}` in `trace`"
            if close
            else f"add it to the table, or set `ignore: [{state}]` in `trace` if it is no part of the process",
            f"declared: {listing(machine.states)}",
            machine.keys.places.get("transitions"),
        )


def rules(machine: Machine) -> Iterator[Rule]:
    yield UnknownState(machine, Scope(moment=Moment.UNDECLARED))
