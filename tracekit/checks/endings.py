"""Checks on how a run ends."""

from collections.abc import Sequence

from tracekit.checks.registry import Breach, check
from tracekit.model import Outcome
from tracekit.rules.machine import Machine
from tracekit.wording import listing


def ending(rules: Machine, state: str | None, status: str | None, complete: bool) -> Outcome:
    """The outcome that one last step stands for. `complete` is false while it, or its `all_of`, has not ended."""
    if status == "error" or (state is not None and rules.profile(state).failure):
        return "failed"
    if status == "interrupted":
        return "paused"
    if not rules.final or (state is not None and complete and rules.profile(state).final):
        return "succeeded"
    return "unfinished"


@check("unfinished-run", "final")
def unfinished_run(rules: Machine, state: str | None, owed: Sequence[str] | None = None) -> Breach | None:
    """A run stopped in a state that is not final.

    The agent gave up or answered early, its process died, or the trace was exported while it ran. Find out why it
    stopped, or add the state to `final`. For an export of a time window, set `trace.edge`.

    Example:
        {verify: [pay], pay: [ship]}
        verify > [pay]
    """
    if not rules.judges_endings:
        return None
    rule = f"a run ends with: {listing(rules.final)}"
    place = rules.keys.places.get("final", rules.keys.place if state is None else rules.profile(state).place)
    if state is None:
        return Breach("Unfinished run: it took no declared step", "the agent ended without doing the work", rule, place)
    way = rules.route(state, rules.final)
    if owed:
        hint = f"{listing(owed, 'and')} must succeed too"
    elif rules.profile(state).final:
        hint = f"{state} began and never ended; look for a crash, or a lost record"
    elif way is None:
        hint = f"if a run may end here, add {state} to `final`"
    else:
        following = listing(way[:1] or rules.targets(state), "or")
        hint = f"it never went on to {following}; if it may end here, add {state} to `final`"
    return Breach(f"Unfinished run: it stopped at {state}", hint, rule, place)


@check("failed-run", "failure")
def failed_run(rules: Machine, state: str | None, status: str | None) -> Breach | None:
    """A run ended in failure: its last step failed or is a failure state, or its root span failed.

    Every move may have been legal, and still the work was not done. Look at the error in the trace. If some failures
    are expected, make this check a warning under `checks`.

    Example:
        {verify: [pay], pay: [ship]}
        verify > pay!
    """
    if not rules.judges_endings:
        return None
    if state is None:
        cause = "the agent failed before any declared step"
    elif rules.profile(state).failure:
        cause = f"it ended in {state}"
    elif status == "error":
        cause = f"{state} failed, and nothing followed"
    else:
        cause = f"the agent failed after {state}"
    return Breach(
        f"Failed run: {cause}",
        "look at the error in the trace; if failures are expected, set `failed-run: warning` in `checks`",
        place=rules.keys.place if state is None else rules.profile(state).place,
    )
