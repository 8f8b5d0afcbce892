"""What a caller may ask for beyond the rules. Each is checked as it is given, before any trace is read."""

import os
import re
import time
from collections.abc import Callable
from datetime import date

from msgspec import Struct

from tracekit.conditions.names import HEARD, PAYLOADS, SAID
from tracekit.errors import TracekitError
from tracekit.execute.sizes import USUAL_MEMORY
from tracekit.read.times import nanoseconds
from tracekit.rules.paths import own_path
from tracekit.rules.shapes import nanoseconds_in
from tracekit.steps.activities import OWN_ERROR
from tracekit.steps.conversation import CONVERSATION, USER_TEXT
from tracekit.steps.splits import CALENDAR
from tracekit.wording import suggestion

Progress = Callable[[str, int, int | None], None]
"""Called with a stage's name, the amount done since the last call, and the total."""
ENGINES = ("local", "ray")
OUTSIDE, TIMELESS = "that began outside the period", "with no time to pick it by"
"""The reasons for which a period leaves a run out."""
_SIZE = r"(?i)\s*(\d+\.?\d*)\s*(?:([kmgt])i?b?|b)\s*"


class OutputNeeds(Struct, frozen=True):
    """What an output needs beyond what the rules do."""

    tokens: bool = True
    moves: bool = True
    """Where each step came from, also under a policy, which declares no moves."""
    cost: bool = False
    by: tuple[str, ...] = ()
    """The fields that split the runs into groups."""
    calls: bool = False
    """Models' messages are searched for tool calls. `check` turns this on when it finds runs without tool spans."""
    all_messages: bool = False
    """`check` turns this on when it has spared some messages, and then needs them."""
    content: bool = False
    """Arguments, results and all other data, and not only the values that rules name."""
    details: bool = False
    """What a converted table needs."""
    advice: bool = False
    """What helps to find mistakes in the rules, and costs time."""
    dialects: bool = False
    """The names of the frameworks that were met."""
    scores: bool = False
    """Each run's score and task."""
    errors: bool = False
    """The masked message of each failed step, as the steps' column `error`."""
    story: bool = False
    """What `batch.story` adds, for a view of one run. Messages are read only with `content`."""

    @property
    def paths(self) -> list[str]:
        by = [own_path(field) for field in self.by if field not in CALENDAR]
        content = [*PAYLOADS, USER_TEXT, *(CONVERSATION if self.details else ())]
        content += [HEARD, SAID, OWN_ERROR] if self.story else []
        return by + content if self.content else by


class Period(Struct, frozen=True):
    """The runs that began at or after `since`, and before `until`."""

    since: int | None = None
    until: int | None = None

    @classmethod
    def of(cls, since: str | date | None, until: str | date | None) -> "Period":
        period = cls(_parse_time("since", since), _parse_time("until", until))
        if period.since is not None and period.until is not None and period.since >= period.until:
            raise TracekitError(f"since ({since}) is not before until ({until}); swap them, or widen the period")
        return period


def _parse_time(name: str, given: str | date | None) -> int | None:
    if given is None:
        return None
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    try:
        if re.match(r"\d{4}-", text):
            return nanoseconds(text)
        if text[-1:].isalpha():
            return time.time_ns() - nanoseconds_in(text)
    except ValueError:
        pass
    raise TracekitError(
        f"{name}: `{text}` is no time; write it as 2026-03-01, 2026-03-01T14:30+01:00, or an age such as 24h"
    )


class Resources(Struct, frozen=True):
    memory: int = USUAL_MEMORY
    """The bytes that one process aims to stay within."""
    spill: str | None = None
    """A folder or s3:// address for what does not fit."""
    engine: str = ENGINES[0]

    @classmethod
    def of(cls, memory: str | int | None, spill: str | os.PathLike[str] | None, engine: str | None) -> "Resources":
        if (engine := engine or ENGINES[0]) not in ENGINES:
            raise TracekitError(f"unknown engine `{engine}`; {suggestion(engine, ENGINES)}")
        return cls(USUAL_MEMORY if memory is None else _parse_size(memory), os.fspath(spill) if spill else None, engine)


def _parse_size(given: str | int) -> int:
    found = re.fullmatch(_SIZE, f"{given}B" if isinstance(given, int) else str(given))
    if found is None or (size := int(float(found[1]) * 1024 ** " kmgt".index((found[2] or " ").lower()))) < 1:
        raise TracekitError(f"memory: `{given}` is no size; write it with a unit, as 500MB or 2GB")
    return size
