"""A run began in a state that is not initial.

Whatever should have come first did not happen, or was not recorded. Make the agent start at the beginning, or add the
state to `initial`. If an export left out the run's first steps, set `trace.edge`.

Example:
    {verify: [pay], pay: [ship]}
    pay > ship
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import BESIDE, SOURCE
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine
from tracekit.wording import listing

CHECK = Check("illegal-start", ["initial"], __doc__, edge="start")


class IllegalStart(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.MISPLACED))
        self.source, self.beside = self.ask(SOURCE), self.ask(BESIDE)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        machine, state = self.machine, step.state
        if step[self.source] is None:
            yield Breach(
                CHECK,
                f"Illegal start: {state}",
                skip_hint(machine, None, state, step[self.beside])
                or f"start with one of those, or add {state} to `initial`",
                f"a run starts with: {listing(machine.targets(None))}",
                machine.initial[0].place if machine.initial else machine.keys.place,
            )


def skip_hint(machine: Machine, source: str | None, state: str, beside: str | None) -> str | None:
    if beside is not None:
        return f"{state} ran at the same time as {beside}; it must wait for it"
    skipped = machine.route(source, [state])
    return f"{listing(skipped, 'and')} {'was' if len(skipped) == 1 else 'were'} skipped" if skipped else None


def rules(machine: Machine) -> Iterator[Rule]:
    yield IllegalStart(machine)
