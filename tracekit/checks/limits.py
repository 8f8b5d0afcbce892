"""A step took its run past one of the `limits`.

A run that uses far more than usual is often stuck. Look at what it repeats, or raise the limit.

Example:
    limits: {steps: 2}
    search > search > search
"""

from collections.abc import Iterator

from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.amounts import CountExceeds, Spent
from tracekit.facts.own import IS_RETRY
from tracekit.facts.query import Facts
from tracekit.model import MILLISECOND
from tracekit.rules.keys import Limits
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import COUNT, DOLLARS, DURATION, RuleKey
from tracekit.wording import count, duration, money

STEPS = RuleKey[int](Limits, "steps", COUNT, "The most steps in one run.")
RETRIES = RuleKey[int](Limits, "retries", COUNT, "The most retries in one run.")
TIME = RuleKey[int](Limits, "duration", DURATION, "The longest that a run may last.")
TOKENS = RuleKey[int](Limits, "tokens", COUNT, "The most tokens in one run.")
COST = RuleKey[float](Limits, "cost", DOLLARS, "The most that a run may cost, in dollars.")
CHECK = Check("over-budget", ["limits"], __doc__, identity="run")
_LACKING = {TIME.name: "time", COST.name: "cost, or known model to price its tokens by"}


class CountLimit(Rule):
    def __init__(self, machine: Machine, limit: str, most: int) -> None:
        super().__init__(machine, Scope(where=[IS_RETRY] if limit == RETRIES.name else []))
        self.limit, self.most, self.exceeds = limit, most, self.ask(CountExceeds(most))

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if step[self.exceeds]:
            yield _breach(self.machine, self.limit, self.most + 1)


class SpendingLimit(Rule):
    """What a run uses after its last step, such as the final answer, is reported at that step."""

    def __init__(self, machine: Machine, limit: str, most: float, moment: Moment) -> None:
        super().__init__(machine, Scope(moment=moment))
        self.limit, self.spent, self.origin = limit, self.ask(Spent(limit, most)), limit

    def verdict(self, step: Facts) -> Iterator[Breach]:
        limit, spent = self.limit, step[self.spent]
        if spent:
            yield _breach(self.machine, limit, spent)
        elif spent is None and self.scope.moment is Moment.RUN_END:
            place = self.machine.keys.limits.places[limit]
            yield not_recorded("the run", f"limits.{limit}", place, [_LACKING.get(limit, limit)])


def _breach(machine: Machine, limit: str, used: float) -> Breach:
    def spell(amount: float) -> str:
        if limit in (TIME.name, COST.name):
            return money(amount) if limit == COST.name else duration(amount / MILLISECOND)
        return count(int(amount), "retry" if limit == RETRIES.name else limit[:-1], limit)

    limits = machine.keys.limits
    return Breach(
        CHECK,
        f"Over budget: the run reached {spell(used)}",
        f"look at what the run repeats, or raise `{limit}` in `limits`",
        f"a run may take {spell(limits.values[limit])}",
        limits.places[limit],
        once=limit,
    )


def rules(machine: Machine) -> Iterator[Rule]:
    for limit, most in machine.keys.limits.values.items():
        if limit in (STEPS.name, RETRIES.name):
            yield CountLimit(machine, limit, most)
        else:
            yield from (SpendingLimit(machine, limit, most, moment) for moment in (Moment.LENGTH, Moment.RUN_END))
