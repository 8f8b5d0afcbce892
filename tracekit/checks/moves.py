"""Checks on how a run gets from one state to the next."""

from tracekit.checks.registry import Breach, check
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind, transition_kind
from tracekit.wording import listing, nearest


@check("illegal-start", "initial")
def illegal_start(rules: Machine, state: str, event: str | None, beside: str | None) -> Breach | None:
    """A run began in a state that is not initial.

    Whatever should have come first did not happen, or was not recorded. Make the agent start at the beginning, or add
    the state to `initial`. If an export cut the run's head off, set `trace.edge`.

    Example:
        {verify: [pay], pay: [ship]}
        pay > ship
    """
    if transition_kind(rules, None, False, state, event):
        return None
    return Breach(
        f"Illegal start: {state}",
        _skip_hint(rules, None, state, beside) or f"start with one of those, or add {state} to `initial`",
        f"a run starts with: {listing(rules.targets(None))}",
        rules.initial[0].place if rules.initial else rules.keys.place,
    )


@check("illegal-transition", "transitions", "on")
def illegal_transition(
    rules: Machine, source: str, failed: bool, state: str, event: str | None, beside: str | None
) -> Breach | None:
    """A run made a move that the table does not have.

    This is how a skipped check, a step out of order or an endless repeat shows. Steps that overlap are not each
    other's predecessors, so a step that did not wait for the one before it is reported here too. Fix the agent, or
    add the move to `transitions` if it is fine.

    Example:
        {verify: [pay], pay: [ship]}
        verify > ship
    """
    if transition_kind(rules, source, failed, state, event):
        return None
    before = rules.profile(source)
    allowed = [*([source, *before.on_error] if failed else []), *rules.targets(source)]
    if events := [name for move in (*rules.moves(source, state), *rules.escapes_to(source, state)) for name in move.on]:
        hint = f"this move is made on {listing(events, 'or')}, and the event was {event}"
    elif rules.is_any(state, before.on_error):
        hint = f"{state} may follow {source} only when {source} fails, and it did not"
    elif source == state:
        hint = (
            f"if the repeat is meant, list {state} after itself; if it is a heartbeat, set `repeats: merge` in `trace`"
        )
    elif not before.moves:
        hint = f"the run should have ended at {source}; if it may go on, give {source} a move in the table"
    else:
        hint = _skip_hint(rules, source, state, beside) or f"if this move is fine, list {state} after {source}"
    return Breach(
        f"Illegal move: {source} -> {state}",
        hint,
        f"allowed after {source}: {listing(dict.fromkeys(allowed)) or 'nothing'}",
        before.place,
    )


def _skip_hint(rules: Machine, source: str | None, state: str, beside: str | None) -> str | None:
    if beside is not None:
        return f"{state} ran at the same time as {beside}; it must wait for it"
    skipped = rules.route(source, [state])
    if not skipped:
        return None
    return f"{listing(skipped, 'and')} {'was' if len(skipped) == 1 else 'were'} skipped"


@check("unknown-state", "transitions")
def unknown_state(rules: Machine, state: str) -> Breach | None:
    """A run visited a state that the rules do not declare.

    The agent did something that nobody planned for, or a name differs between the trace and the rules. The step is
    passed over, so the moves around it are still judged. Add the state to the table, map it with `trace.rename`, or
    list it in `trace.ignore`.

    Example:
        {verify: [pay], pay: [ship]}
        verify > gift > pay > ship
    """
    if rules.is_policy or rules.profile(state).declared:
        return None
    close = nearest(state, rules.states)
    return Breach(
        f"Unknown state: {state}",
        f"if it is {close}, set `rename: {{{state}: {close}}}` in `trace`"
        if close
        else f"add it to the table, or set `ignore: [{state}]` in `trace` if it is no part of the process",
        f"declared: {listing(rules.states)}",
        rules.keys.places.get("transitions"),
    )


@check("ignored-failure", "on_error")
def ignored_failure(rules: Machine, source: str, failed: bool, state: str, event: str | None) -> Breach | None:
    """A step failed, and the run went on as if it had not.

    What follows rests on a result that never came. Make the agent try again, stop or hand over. If going on is the
    plan, name the next state in the failed state's `on_error`.

    Example:
        {verify: [pay], pay: [ship]}
        verify! > pay > ship
    """
    if transition_kind(rules, source, failed, state, event) != TransitionKind.PAST_FAILURE:
        return None
    before = rules.profile(source)
    failures = [move.to for move in before.moves if rules.profile(move.to).failure]
    ways = dict.fromkeys([f"{source} again", *before.on_error, *failures, *(move.to for move in rules.escapes)])
    return Breach(
        f"Ignored failure: {source} failed, and the run went on to {state}",
        f"retry or stop; if going on is intended, give {source} `on_error: [{state}]`",
        f"allowed after {source} fails: {listing(ways)}",
        before.place,
    )
