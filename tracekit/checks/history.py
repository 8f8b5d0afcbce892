"""Checks on what came before a step, and what must come after."""

from collections.abc import Sequence
from typing import NamedTuple

from tracekit.checks.registry import Breach, check
from tracekit.model import Place
from tracekit.rules.keys import Prerequisite, Related, State
from tracekit.rules.machine import Machine
from tracekit.wording import listing, values_of


class Unmet(NamedTuple):
    need: Prerequisite
    values: Sequence[str | None] = ()
    """The step's values for the fields in `same`."""
    stale: bool = False
    """It had succeeded, but not since the state in `since`."""


def _named(related: Related, values: Sequence[str | None] | None = None) -> str:
    states = listing(related.state, "or")
    if not related.same:
        return states
    if values is None or None in values:
        return f"{states} with the same {listing(related.same, 'and')}"
    return f"{states} with {values_of(related.same, values)}"


@check("missing-prerequisite", "requires", "all_of")
def missing_prerequisite(rules: Machine, state: str, unmet: Sequence[Unmet]) -> Breach:
    """A step began before a state that it depends on had succeeded.

    The agent acted without the consent, check or test that should guard the action. One that failed, or was still
    running, does not count. Make the agent wait for it to succeed.

    Example:
        states: {collect: {requires: consent}}
        greet > consent! > collect
    """

    def since(need: Prerequisite) -> str:
        return f" since the last {listing(need.since, 'or')}"

    unmet = list({(each.need.state, each.need.same, each.need.since): each for each in unmet}.values())
    lacking = [_named(each.need, each.values) + since(each.need) * each.stale for each in unmet]
    needs = [_named(each.need) + since(each.need) * bool(each.need.since) for each in unmet]
    first = listing(unmet[0].need.state, "or")
    return Breach(
        f"Missing prerequisite: {state} began without a successful {listing(lacking, 'and')}",
        f"make the agent {'repeat' if unmet[0].stale else 'finish'} {first} before {state}",
        f"{state} requires: {'; '.join(needs)}",
        unmet[0].need.place,
    )


def owed_by(rules: Machine, group: str, members: Sequence[str]) -> list[Unmet]:
    """The members of an `all_of` that a run left behind, as prerequisites of the step that left."""
    place = rules.groups[group].places["all_of"]
    return [Unmet(Prerequisite(state=(name,), place=place)) for name in rules.owed(group) if name in members]


def stands_in(rules: Machine, check: str) -> bool:
    """Whether a finding of this check makes a missing prerequisite on the same step needless to report."""
    return rules.severity(check) in ("error", rules.severity(missing_prerequisite.name))


def may_leave_early(rules: Machine, group: str, state: str) -> bool:
    """Whether a run may leave an incomplete `all_of` for this state."""
    recoveries = [target for member in rules.members(group) for target in rules.profile(member).on_error]
    return rules.profile(state).failure or rules.is_any(state, [*recoveries, *(move.to for move in rules.escapes)])


@check("missing-follow-up", "followed_by")
def missing_follow_up(rules: Machine, state: str, need: Related, values: Sequence[str | None]) -> Breach:
    """A step was never followed by a success of the state that must come after it.

    Something was left untested, unreleased or unrecorded. A paused run owes nothing yet. Make the agent do it before
    it ends.

    Example:
        states: {edit: {followed_by: test}}
        edit > test > edit
    """
    return Breach(
        f"Missing follow-up: no successful {_named(need, values)} came after {state}",
        f"make the agent finish {listing(need.state, 'or')} before the run ends",
        f"{state} must be followed by: {_named(need)}",
        need.place,
    )


@check("forbidden-after", "never_after")
def forbidden_after(rules: Machine, state: str, bar: Related, values: Sequence[str | None]) -> Breach:
    """A step came after a state that closes it off.

    The agent changed or fetched something once it had been approved, answered or shipped. Make it do this earlier.

    Example:
        states: {edit: {never_after: approve}}
        edit > approve > edit
    """
    return Breach(
        f"Too late: {state} came after {_named(bar, values)}",
        f"make the agent do {state} before {listing(bar.state, 'or')}, or not at all",
        f"{state} is never allowed after: {_named(bar)}",
        bar.place,
    )


@check("duplicate-effect", "once_per")
def duplicate_effect(rules: Machine, state: str, entry: State, values: Sequence[str | None]) -> Breach:
    """A step succeeded a second time for the same value.

    Someone was charged twice, or got two pull requests. Failed tries do not count. Make the agent look for the
    earlier result first, or make the tool idempotent.

    Example:
        states: {create_pr: {once_per: args.ticket}}
        create_pr (ticket T-1) > create_pr (ticket T-1)
    """
    return Breach(
        f"Done twice: {state} with {values_of(entry.once_per, values)}",
        "make the agent use the earlier result, or make the tool idempotent",
        f"{state} may succeed once per {listing(entry.once_per, 'and')}",
        entry.places["once_per"],
    )


@check("overlap", "exclusive")
def overlap(rules: Machine, state: str, other: str, place: Place) -> Breach:
    """A step that must run alone ran at the same time as another.

    The two may have worked on the same thing at once. Turn off parallel tool calls for it, or take a lock.

    Example:
        states: {deploy: {exclusive: true}}
        (migrate | deploy)
    """
    return Breach(
        f"Overlap: {state} ran at the same time as {other}",
        f"make the agent call {state} by itself",
        f"{state} is exclusive",
        place,
    )
