"""A run stopped in a state that is not final.

The agent gave up or answered early, its process died, or the trace was exported while it ran. Find out why it
stopped, or add the state to `final`. For an export of a time window, set `trace.edge`.

Example:
    {verify: [pay], pay: [ship]}
    verify > [pay]
"""

from collections.abc import Iterator

from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import OUTCOME, OWED
from tracekit.facts.query import Facts
from tracekit.rules.machine import Machine
from tracekit.wording import listing

CHECK = Check("unfinished-run", ["final"], __doc__, edge="end", is_outcome=True)


class UnfinishedRun(Rule):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, Scope(moment=Moment.RUN_END))
        self.outcome, self.owed = self.ask(OUTCOME), self.show(OWED)

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.outcome] != "unfinished":
            return
        machine, state = self.machine, step.state
        if not state:
            hint = "the agent ended without doing the work"
        elif owed := step[self.owed]:
            hint = f"{listing(owed, 'and')} must succeed too"
        elif machine.profile(state).final:
            hint = f"{state} began and never ended; look for a crash, or a lost record"
        elif (way := machine.route(state, machine.final)) is None:
            hint = f"if a run may end here, add {state} to `final`"
        else:
            following = listing(way[:1] or machine.targets(state), "or")
            hint = f"it never went on to {following}; if it may end here, add {state} to `final`"
        message = f"Unfinished run: it stopped at {state}" if state else "Unfinished run: it took no declared step"
        place = machine.keys.places.get("final", machine.profile(state).place if state else machine.keys.place)
        yield Breach(CHECK, message, hint, f"a run ends with: {listing(machine.final)}", place)


def rules(machine: Machine) -> Iterator[Rule]:
    if machine.judges_endings:
        yield UnfinishedRun(machine)
