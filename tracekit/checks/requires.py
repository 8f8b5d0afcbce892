"""A step began before a state that it depends on had succeeded.

The agent acted without the consent, check or test that should guard the action. A prerequisite that failed, or was
still running, does not count. Make the agent wait for it to succeed.

Example:
    states: {collect: {requires: consent}}
    greet > consent! > collect
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracekit.checks import ignored_failure, illegal_start, illegal_transition
from tracekit.checks.not_recorded import not_recorded
from tracekit.checks.rule import Breach, Check, Moment, Rule, Scope
from tracekit.facts.own import LEFT_OWING, SOURCE, TRANSITION_KIND, Enters, values_at
from tracekit.facts.query import Facts
from tracekit.facts.related import Found, Previous, RecentPrevious, UnclearStatus
from tracekit.model import MILLISECOND
from tracekit.rules.document import Name
from tracekit.rules.keys import Related, StateRuleKeys
from tracekit.rules.machine import Machine
from tracekit.rules.shapes import DURATION, STATES, SWITCH, Many, RuleKey, Section, key
from tracekit.rules.transitions import TransitionKind
from tracekit.wording import duration, listing


class Prerequisite(Related, frozen=True):
    since: tuple[Name, ...] = key(STATES, "It must have begun after the latest success of this state ended.", ())
    within: int | None = key(DURATION, "It must have ended no longer ago than this.")
    latest: bool = key(SWITCH, "Its most recent try must have succeeded.", False)

    def meaning(self) -> tuple[object, ...]:
        """All but its place in the file."""
        return self.state, self.same, self.since, self.within, self.latest

    def query(self) -> Previous:
        if self.within is None and not self.latest:
            return Previous(self.state, self.same, self.since, surely=True)
        return RecentPrevious(self.state, self.same, self.since, self.within, self.latest)

    def terms(self) -> dict[Found, str]:
        """The words for each further condition, by the answer that says that it is not met."""
        terms: dict[Found, str] = {"stale": f" since the last {listing(self.since, 'or')}"} if self.since else {}
        if self.within is not None:
            terms["expired"] = f" in the last {duration(self.within / MILLISECOND)}"
        return terms | {"failed": " at its latest try"} if self.latest else terms


KEY = RuleKey[tuple[Prerequisite, ...]](
    StateRuleKeys,
    "requires",
    Many(Section(Prerequisite, "state")),
    "What must have succeeded before it begins. A nested list means any one of them.",
)
CHECK = Check("missing-prerequisite", [KEY.name, "all_of"], __doc__, identity="rule")


class _Unmet(Struct, frozen=True):
    need: Prerequisite
    values: Sequence[str | None] = ()
    found: Found = "none"


class Requires(Rule):
    """All that a step lacks is one finding, so one rule has every `requires` and `all_of`."""

    def __init__(self, machine: Machine, needs: Sequence[tuple[str, Prerequisite]], moment: Moment) -> None:
        joins = machine.joins and moment is Moment.BEGIN
        super().__init__(machine, Scope(["*"] if joins else [name for name, _ in needs], moment, repeats=True))
        self.kind, self.source = self.ask(TRANSITION_KIND), self.ask(SOURCE)
        self.left_owing = self.ask(LEFT_OWING) if joins else None
        members = [name for group in machine.joins for name in machine.owed(group)] if joins else []
        compared = [*(need.state for _, need in needs), *((name,) for name in members)]
        self.unclear = {states: self.show(UnclearStatus(states)) for states in dict.fromkeys(compared)}
        # States with the same prerequisite share its queries, which are costly.
        distinct = {need.meaning(): need for _, need in needs}
        queries = {key: (self.ask(need.query()), self.show(values_at(need.same))) for key, need in distinct.items()}
        self.needs = [(name, need, self.ask(Enters(name)), *queries[need.meaning()]) for name, need in needs]

    def verdict(self, step: Facts) -> Iterator[Breach]:
        if self._is_reported_as_a_move(step):
            return
        machine, unmet = self.machine, []
        for name, need, enters, previous, values in self.needs:
            if name in machine.profile(step.state).names and step[enters] and (found := step[previous]) != "found":
                if found == "untimed":
                    yield not_recorded(step.state, "within", need.place, ["time"])
                elif found == "unknown":
                    yield replace(
                        not_recorded(step.state, KEY.name, need.place, need.same, step[values]), once=str(id(need))
                    )
                else:
                    unmet.append(_Unmet(need, step[values], found))
        for group, member in (self.left_owing and step[self.left_owing]) or ():
            place = machine.groups[group].places["all_of"]
            unmet.append(_Unmet(Prerequisite(state=(Name(member, place),), place=place)))
        if unmet:
            distinct = {(each.need.described(), *each.need.terms().values()): each for each in unmet}
            word = next(filter(None, (step[self.unclear[each.need.state]] for each in unmet)), None)
            yield with_unclear_status(_breach(step.state, list(distinct.values())), word)

    def _is_reported_as_a_move(self, step: Facts) -> bool:
        if step[self.kind] == TransitionKind.PAST_FAILURE:
            fault = ignored_failure.CHECK
        elif step[self.kind] == TransitionKind.ILLEGAL:
            fault = illegal_transition.CHECK if step[self.source] else illegal_start.CHECK
        else:
            return False
        return self.machine.severity(fault.name) in ("error", self.machine.severity(CHECK.name))


def with_unclear_status(breach: Breach, word: str | None) -> Breach:
    if word is None:
        return breach
    hint = (
        f"`{word}` is not known as a success; if it is one, set `ok_status: [{word}]` in `trace`; if not, {breach.help}"
    )
    return replace(breach, message=f"{breach.message} (its status was {word})", help=hint)


def _breach(state: str, unmet: Sequence[_Unmet]) -> Breach:
    first = listing(unmet[0].need.state, "or")
    lacking = [each.need.described(each.values) + each.need.terms().get(each.found, "") for each in unmet]
    return Breach(
        CHECK,
        f"Missing prerequisite: {state} began without a successful {listing(lacking, 'and')}",
        f"make the agent {'finish' if unmet[0].found == 'none' else 'repeat'} {first} before {state}",
        f"{state} requires: {'; '.join(each.need.described() + ''.join(each.need.terms().values()) for each in unmet)}",
        unmet[0].need.place,
    )


def rules(machine: Machine) -> Iterator[Rule]:
    needs = [(str(name), need) for name, _, listed in machine.having(KEY) for need in listed]
    for moment in (Moment.BEGIN, Moment.RESULT):
        own = [(name, need) for name, need in needs if Moment.of(need.same) is moment]
        if own or (machine.joins and moment is Moment.BEGIN):
            yield Requires(machine, own, moment)
