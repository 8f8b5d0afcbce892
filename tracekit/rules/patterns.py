"""Names in which `*` stands for any run of characters."""

from collections.abc import Iterable
from itertools import zip_longest


def is_pattern(name: str) -> bool:
    return "*" in name


def fits(name: str, pattern: str) -> bool:
    return _wildcards(name, pattern) is not None if is_pattern(pattern) else name == pattern


def renamed(name: str, pattern: str, new: str) -> str:
    """The new name for one that fits the pattern. Each `*` in it takes what a `*` of the pattern stood for, in turn."""
    first, *rest = new.split("*")
    parts = zip_longest((_wildcards(name, pattern) or [])[: len(rest)], rest, fillvalue="*")
    return first + "".join(part + text for part, text in parts) or name


def _wildcards(name: str, pattern: str) -> list[str] | None:
    first, *middle, last = pattern.split("*")
    position, limit, found = len(first), len(name) - len(last), []
    if position > limit or not name.startswith(first) or not name.endswith(last):
        return None
    for part in middle:
        if (start := name.find(part, position, limit)) < 0:
            return None
        found.append(name[position:start])
        position = start + len(part)
    return [*found, name[position:limit]]


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(name, pattern) for pattern in patterns)
