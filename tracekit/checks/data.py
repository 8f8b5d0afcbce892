"""Checks on who did a step, with what, and under which conditions."""

from collections.abc import Callable, Sequence

from tracekit.checks.registry import Breach, check
from tracekit.conditions.parse import Condition
from tracekit.model import Place
from tracekit.rules.keys import Move, State
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import fits_any
from tracekit.wording import listing, values_of

EMPTY = ("", "[]", "{}")


def best_move(
    moves: Sequence[Move], event: str | None, actor: str | None, holds: Callable[[Condition], bool | None]
) -> Move | None:
    """Of the moves that a step may have come by, the one whose terms it comes closest to meeting."""

    def misses(move: Move) -> tuple[int, int, bool]:
        terms = [
            True if not move.on else None if event is None else True,
            True if not move.by else None if actor is None else fits_any(actor, move.by),
            True if move.when is None else holds(move.when),
        ]
        return terms.count(False), terms.count(None), move.max is not None

    return min(moves, key=misses, default=None)


@check("guard-failed", "when")
def guard_failed(
    rules: Machine, state: str, guard: Condition, values: Sequence[str | None], place: Place
) -> Breach | None:
    """A step or move was taken while its `when` was false.

    The agent acted outside its mandate: too large an amount, too little confidence, no yes from the user. Enforce the
    condition in the tool or with a guard, or change the condition.

    Example:
        states: {refund: {when: "args.amount <= 100"}}
        refund (amount 900)
    """
    if guard.holds(*values) is not False:
        return None
    return Breach(
        f"Condition not met: {state}" + (f" with {values_of(guard.names, values)}" if guard.names else ""),
        f"keep the agent from {state} in this case, or change the condition",
        f"allowed when: {guard.text}",
        place,
    )


@check("not-recorded")
def not_recorded(
    rules: Machine,
    subject: str,
    key: str,
    lacking: Sequence[str],
    place: Place,
    values: Sequence[str | None] | None = None,
) -> Breach:
    """A rule cannot be judged, because the trace lacks the event, actor, value, time, tokens or cost that it needs.

    Passing it would be a guess. Record the value; many instrumentors leave arguments and results out unless asked.
    If a value is optional, say so in the condition: `x is null or x < 5`. It is reported once for each run and rule.
    `tracekit run` also gives it when the command failed, since the recording may then lack steps.

    Example:
        states: {refund: {by: billing}}
        refund (with no actor)
    """
    if values is not None:  # Name those that have no value. If all have one, it is of the wrong kind.
        lacking = [name for name, value in zip(lacking, values, strict=False) if value is None] or lacking
    optional = f", or allow for it with `{lacking[0]} is null or ...`" if key == "when" else ""
    return Breach(
        f"Not recorded: {subject} has no usable {listing(lacking, 'or')}",
        f"check the spelling, and that the agent records it{optional}",
        f"`{key}` cannot be judged without it",
        place,
    )


@check("wrong-actor", "by", "independent_of")
def wrong_actor(
    rules: Machine, state: str, actor: str, rule: State | Move, also_did: str | None = None
) -> Breach | None:
    """A step was done by someone who may not do it, or who also did the step that it must be independent of.

    A sign-off by the wrong party, or by the author, is no sign-off. A step's actor is its `actor` field, or the agent
    around its span. Route the step to the right actor.

    Example:
        states: {review: {independent_of: implement}}
        implement (by builder) > review (by builder)
    """
    if also_did is not None and isinstance(rule, State):
        return Breach(
            f"Wrong actor: {actor} did both {also_did} and {state}",
            f"give {state} to another actor",
            f"{state} must be independent of: {listing(rule.independent_of)}",
            rule.places["independent_of"],
        )
    if fits_any(actor, rule.by):
        return None
    return Breach(
        f"Wrong actor: {state} was done by {actor}",
        f"hand {state} to {listing(rule.by, 'or')}, or add {actor} to `by`",
        f"allowed by: {listing(rule.by)}",
        rule.places["by"],
    )


@check("missing-field", "fields")
def missing_field(rules: Machine, state: str, entry: State, missing: Sequence[str]) -> Breach | None:
    """A step's own data lacks a field that it must have, or the field is empty.

    A handoff with no next step, or a result with no evidence, leaves the next worker guessing. Make the field required
    in the tool's schema.

    Example:
        states: {handoff: {fields: [progress, remaining]}}
        handoff (with progress only)
    """
    if not missing:
        return None
    return Breach(
        f"Missing field: {state} has no {listing(missing, 'or')}",
        "make the agent fill in every field",
        f"{state} needs: {listing(entry.fields)}",
        entry.places["fields"],
    )


@check("forbidden-tool", "tools")
def forbidden_tool(rules: Machine, state: str, tool: str, entry: State) -> Breach | None:
    """A tool was called during a state that does not list it.

    A stage meant for reading wrote something, say. Offer the model only the state's own tools, or add the tool.

    Example:
        states: {analyze: {tools: [read_*]}}
        analyze (calls write_file)
    """
    if entry.tools is None or fits_any(tool, entry.tools):
        return None
    return Breach(
        f"Forbidden tool: {tool} was called during {state}",
        f"do not offer {tool} in {state}, or add it to `tools`",
        f"allowed during {state}: {listing(entry.tools) or 'no tool'}",
        entry.places["tools"],
    )
