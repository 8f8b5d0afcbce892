"""Where a name in a condition gets its value."""

from collections.abc import Container, Iterable
from typing import NamedTuple

PAYLOADS = ("args", "result")
OF_THE_STEP = ("name", "actor", "event")  # Not data, but what the step itself is.
LATEST = "^"  # The prefix of a path whose value is carried along the run.
ARGS_GAP = "?args"  # A path that no trace has. Its value says that a call's arguments are "absent" or "cut".
HEARD = "?heard"  # How many of its run's messages came before the step's own model reply.
SAID = "?assistant.text"  # The text of the reply that asked for the call.
SAID_NEXT = "?assistant.next"  # The next text that the same agent said.
RESULTS = "?results"  # Has no value. With `HEARD`, it makes the results of calls messages too.
LOST = "?lost"  # On a model call: a tool that it asked for and that gave no result, or "" if there is none.
LIMIT = "?limit"  # The kind of limit on which the run ended, or "" if it ended otherwise. One activity has it.
SCHEMA = "?schema"  # The JSON Schema of a call's arguments, or "absent" if its tool was not on offer.
# These names have a view of a log as their value, and no path of their own.
USER_TEXTS, ASSISTANT_TEXTS, SEEN = "?user.texts", "?assistant.texts", "?seen"
REMEMBERED = "?remember "  # The prefix of a name of `remember`.
CONVERSATION = {
    "user.texts": USER_TEXTS,
    "assistant.texts": ASSISTANT_TEXTS,
    "assistant.text": SAID,
    "assistant.next": SAID_NEXT,
}


class ValueSource(NamedTuple):
    path: str | None
    """A path in this step's data, one of `OF_THE_STEP`, or a path marked `LATEST`."""
    state: str | None = None
    state_path: str | None = None
    """A path in the data of that state's latest successful step. It comes before `path`."""


def reference(name: str, states: Container[str] = ()) -> ValueSource:
    if is_view(name):
        return ValueSource(None)
    head, _, rest = name.partition(".")
    if head in PAYLOADS or name in (*OF_THE_STEP, SAID, SAID_NEXT):
        return ValueSource(name)
    if rest.partition(".")[0] in PAYLOADS:
        return ValueSource(None, head, rest)
    return ValueSource(LATEST + name, head, rest) if rest and head in states else ValueSource(LATEST + name)


def is_view(name: str) -> bool:
    return name in (USER_TEXTS, ASSISTANT_TEXTS, SEEN) or name.startswith(REMEMBERED)


def is_of(payload: str, paths: Iterable[str]) -> bool:
    """Whether any of the paths leads into the step's own `args`, or `result`."""
    return any(path.partition(".")[0] == payload for path in paths)
