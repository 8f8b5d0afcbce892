"""An unfinished run had no activity for longer than `max_silence`, while other runs continued.

Its worker has probably died and still holds the task. Restart it, or give the task to another.

Example:
    states: {work: {max_silence: 10m}}
    claim > [work] (and other runs go on for an hour)
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.amounts import Silence
from tracekit.facts.own import OUTCOME, STATE
from tracekit.facts.query import Computed, Facts
from tracekit.model import MILLISECOND
from tracekit.rules.keys import StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import DURATION, RuleKey
from tracekit.wording import duration

KEY = RuleKey[int](
    StateRuleKeys, "max_silence", DURATION, "How long an unfinished run may stay in this state with no activity."
)
CHECK = Check("stalled", [KEY.name], __doc__)


class MaxSilence(Rule):
    def __init__(self, machine: Machine, name: str, entry: StateRuleKeys, most: int) -> None:
        is_open = Computed(lambda outcome, state: outcome == "unfinished" and bool(state), OUTCOME, STATE)
        super().__init__(machine, Scope([name], Moment.RUN_END, where=[is_open]))
        self.entry, self.most, self.silence = entry, most, self.ask(Silence(most))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        state, silence, place = step.state, step[self.silence], self.entry.places[KEY.name]
        if silence is None:
            yield not_recorded(state, KEY.name, place, ["time"])
        elif silence and self.machine.profile(state).is_strictest(self.entry, KEY, groups=True):
            yield Breach(
                CHECK,
                f"Stalled: no sign of life in {state} for {duration(silence / MILLISECOND)}",
                "see whether its worker is alive; restart it, or hand the task on",
                f"{state} may be silent for {duration(self.most / MILLISECOND)}",
                place,
            )


def rules(machine: Machine) -> Iterator[Rule]:
    return (MaxSilence(machine, *each) for each in machine.having(KEY))
