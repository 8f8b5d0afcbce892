"""Checks on how often, how long and how much."""

from collections.abc import Callable

from tracekit.checks.registry import Breach, check
from tracekit.model import MILLISECOND, Place
from tracekit.rules.machine import Machine
from tracekit.wording import count, duration, money

LIMITS = ("steps", "retries", "duration", "tokens", "cost")


def _time(nanoseconds: float) -> str:
    return duration(nanoseconds / MILLISECOND)


@check("retry-limit", "max_retries")
def retry_limit(rules: Machine, retried: str, limit: int, place: Place) -> Breach:
    """A state was tried again more often than its `max_retries`.

    An agent that retries for ever is stuck, and pays for every try. Make it give up, or hand the task to a person.

    Example:
        states: {fetch: {max_retries: 1}}
        fetch! > fetch! > fetch
    """
    return Breach(
        f"Too many retries: this is retry {limit + 1:,} of {retried}",
        "make the agent give up or hand over sooner, or raise `max_retries`",
        f"{retried} allows {count(limit, 'retry', 'retries')}",
        place,
    )


@check("visit-limit", "max_visits", "max")
def visit_limit(rules: Machine, what: str, limit: int, place: Place) -> Breach:
    """A run visited a state, or made a move, more often than it may.

    The agent is going round in circles, doing finished work again, or doing what it never should. Retries do not
    count. Give it a way out of the loop, or raise the limit.

    Example:
        transitions: {draft: [review], review: [send, {to: draft, max: 1}]}
        draft > review > draft > review > draft
    """
    if limit == 0:
        return Breach(
            f"Forbidden step: {what}",
            "take it away from the agent, or raise the limit",
            f"{what} is never allowed",
            place,
        )
    return Breach(
        f"Too many visits: {what} came up {limit + 1:,} times",
        "give the agent a way out of the loop, or raise the limit",
        f"{what} is allowed {'once' if limit == 1 else f'{limit:,} times'} in a run",
        place,
    )


@check("timeout", "timeout")
def timeout(rules: Machine, state: str, lasted: int, limit: int, place: Place) -> Breach | None:
    """A step lasted longer than its `timeout`.

    A tool hung, or a person was kept waiting. Put a deadline on the call, or raise the limit.

    Example:
        states: {fetch: {timeout: 30s}}
        fetch (lasts 2 minutes)
    """
    if lasted <= limit:
        return None
    return Breach(
        f"Timeout: {state} took {_time(lasted)}, {_time(lasted - limit)} too long",
        "put a deadline on it in the agent, or raise `timeout`",
        f"{state} may take {_time(limit)}",
        place,
    )


@check("stalled", "max_silence")
def stalled(rules: Machine, state: str, silence: int) -> Breach | None:
    """An unfinished run gave no sign of life for longer than `max_silence`, while the input went on.

    Its worker has probably died and still holds the task. Restart it, or give the task to another.

    Example:
        states: {work: {max_silence: 10m}}
        claim > [work] (and other runs go on for an hour)
    """
    limit = rules.profile(state).strictest("max_silence", groups=True)
    if limit is None or silence <= limit[0]:
        return None
    return Breach(
        f"Stalled: no sign of life in {state} for {_time(silence)}",
        "see whether its worker is alive; restart it, or hand the task on",
        f"{state} may be silent for {_time(limit[0])}",
        limit[1],
    )


@check("over-budget", "limits")
def over_budget(rules: Machine, limit: str, used: float) -> Breach | None:
    """A step took its run past one of the `limits`.

    A run that uses far more than usual is mostly a run that is lost. Look at what it repeats, or raise the limit.

    Example:
        limits: {steps: 2}
        search > search > search
    """
    most = getattr(rules.keys.limits, limit)
    if round(used, 9) <= most:
        return None
    spellings: dict[str, Callable[[float], str]] = {"duration": _time, "cost": money}
    spell = spellings.get(
        limit, lambda amount: count(int(amount), "retry" if limit == "retries" else limit[:-1], limit)
    )
    return Breach(
        f"Over budget: the run reached {spell(used)}",
        f"look at what the run repeats, or raise `{limit}` in `limits`",
        f"a run may take {spell(most)}",
        rules.keys.limits.places[limit],
    )
