"""A rule cannot be judged, because the trace lacks the event, actor, value, time, tokens or cost that it needs.

tracekit does not let a run pass on a guess. Record the value; many instrumentors leave arguments and results out unless
asked. If a value is optional, say so in the condition: `x is null or x < 5`. It is reported once for each run and rule.
`tracekit run` also gives it when the command failed, since the recording may then lack steps.

Example:
    states: {refund: {by: billing}}
    refund (with no actor)
"""

from collections.abc import Sequence

from tracekit.checks.rule import Breach, Check
from tracekit.errors import ConditionLimitError
from tracekit.model import Place
from tracekit.wording import listing

CHECK = Check("not-recorded", [], __doc__, identity="rule", merges=True)
OF_A_LIMIT = "`limits."  # How `rule` begins if the finding is about the whole run.


def not_recorded(
    subject: str,
    key: str,
    place: Place,
    names: Sequence[str],
    values: Sequence[str | None] = (),
    optional: bool = False,
) -> Breach:
    """It names those of `names` that have no value. If all have one, that value is of the wrong kind."""
    lacking = [name for name, value in zip(names, values, strict=False) if value is None] or names
    advice = f", or allow for it with `{lacking[0]} is null or ...`" if optional else ""
    return Breach(
        CHECK,
        f"Not recorded: {subject} has no usable {listing(lacking, 'or')}",
        f"check the spelling, and that the agent records it{advice}",
        f"`{key}` cannot be judged without it",
        place,
        once=key,
        absent=True,
    )


def too_much_work(state: str, error: ConditionLimitError) -> Breach:
    return Breach(CHECK, f"Not judged: at {state}, {error.cause}", error.fix, place=error.place)
