"""Names in which `*` stands for any run of characters."""

from collections.abc import Iterable


def is_pattern(name: str) -> bool:
    return "*" in name


def fits(name: str, pattern: str) -> bool:
    if not is_pattern(pattern):
        return name == pattern
    first, *middle, last = pattern.split("*")
    position, limit = len(first), len(name) - len(last)
    if position > limit or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        position = name.find(part, position, limit)
        if position < 0:
            return False
        position += len(part)
    return True


def fits_any(name: str, patterns: Iterable[str]) -> bool:
    return any(fits(name, pattern) for pattern in patterns)
