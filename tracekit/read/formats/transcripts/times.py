"""The times of a transcript's positions."""

from datetime import datetime
from itertools import repeat
from operator import mul
from typing import Any, NamedTuple

from tracekit.read.formats.format import SHAPE_ERRORS
from tracekit.read.times import nanoseconds

_EARLIEST, _LATEST = 10**18, 4 * 10**18  # 2001 and 2096. What lies outside is a placeholder.
_TIMED_GAP, _UNTIMED_GAP = 1_000, 10_000_000


class Times(NamedTuple):
    at: list[int]
    are_real: bool
    """If not, they only give an order."""


def ordered_times(written: list[Any]) -> Times:
    """Each comes after the one before it, even if the clock is coarse or goes backwards."""
    times = _all_in_utc(written) or [_time(each) if each else 0 for each in written]
    # One time on every message is the time of the export, or a placeholder.
    if len({*times} - {0}) < 2:
        return Times(list(range(_UNTIMED_GAP, _UNTIMED_GAP * (len(times) + 1), _UNTIMED_GAP)), are_real=False)
    ordered, earliest = [], next(filter(None, times))
    for time in times:
        if time > earliest:
            earliest = time
        ordered.append(earliest)
        earliest += _TIMED_GAP
    return Times(ordered, are_real=True)


def _all_in_utc(written: list[Any]) -> list[int] | None:
    """The usual case, with no loop in Python. A float holds the microseconds."""
    try:
        texts = {*written}
        if "".join(texts).count("Z") != len(texts):
            return None
        seconds = map(datetime.timestamp, map(datetime.fromisoformat, texts))
        times = list(map(mul, map(float.__round__, map(mul, seconds, repeat(1e6))), repeat(1000)))
        is_plausible = min(times) >= _EARLIEST and max(times) < _LATEST
    except SHAPE_ERRORS:
        return None
    return list(map(dict(zip(texts, times, strict=True)).__getitem__, written)) if is_plausible else None


def _time(written: object) -> int:
    """0 for a time that cannot be read: the transcript's order does not depend on it."""
    try:
        if isinstance(written, str) and written[-1] == "Z":
            time = round(datetime.fromisoformat(written).timestamp() * 1e6) * 1000
        elif isinstance(written, int | float):
            time = nanoseconds(written * next((unit for unit in (10**9, 10**6, 10**3) if written * unit < 10**19), 1))
        else:
            time = nanoseconds(written)
    except SHAPE_ERRORS:
        return 0
    return time if _EARLIEST <= time < _LATEST else 0
