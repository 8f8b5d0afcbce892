"""Numbers, lists and users' text, as they read in a message."""

import re
from collections.abc import Iterable

# Control characters, and the marks that reorder or break a line, would let a trace write on the reader's terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A CI runner obeys `::error` at the start of a line, and `##[error]` anywhere in it.
_COMMAND = re.compile(r"(?:^|(?<=\r))[^\S\r\n]*:(:)|#(#)(?=\w*\[)", re.MULTILINE)


def escape_ci_commands(text: str) -> str:
    """The text with no command for a CI runner. The escape is JSON's, so JSON keeps its meaning."""
    if "::" not in text and "##" not in text:
        return text
    return _COMMAND.sub(lambda found: f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}", text)


def visible(text: str) -> str:
    """The text on one line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clipped(text: str, most: int = 60) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], last: str = "", most: int = 12) -> str:
    """Names with commas between them, and the word `last` before the final one."""
    items = list(names)
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    if last and len(items) > 1:
        return f"{', '.join(items[:-1])} {last} {items[-1]}"
    return ", ".join(items)


def percent(share: float) -> str:
    """A share that never rounds to none or to all unless it is."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def duration(milliseconds: float) -> str:
    for unit, size, least in (("d", 86_400_000, 2), ("h", 3_600_000, 1), ("min", 60_000, 1), ("s", 1000, 1)):
        if milliseconds >= size * least:
            return f"{milliseconds / size:,.1f} {unit}"
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 or milliseconds == 0 else f"{milliseconds:.1f} ms"


def money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 1 or dollars == 0 else f"${dollars:.4f}"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold()[:200], by_folded, n=1, cutoff=0.7)
    return by_folded[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The nearest spelling, or else all the choices."""
    known = list(choices)
    close = nearest(word, known)
    return f"did you mean `{close}`?" if close else f"expected {listing(known, 'or', most=20)}"


def values_of(names: Iterable[str], values: Iterable[str | None]) -> str:
    pairs = zip(names, values, strict=True)
    return listing(
        (f"{name} = {'null' if value is None else clipped(value) or repr('')}" for name, value in pairs), "and"
    )
