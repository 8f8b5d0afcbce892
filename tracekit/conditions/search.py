"""The patterns of `like`, `ilike` and `~`."""

import json
import re
from collections.abc import Callable

from tracekit.errors import ConditionLimitError
from tracekit.values import looks_like_json
from tracekit.wording import clipped

_SECONDS = 1  # For one text, and as much again for each million characters of it.
_CODE_POINTS = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[\\/]")
_SHORT_ESCAPES = [(f"\\{letter}", json.loads(f'"\\{letter}"')) for letter in '"/bfnrt']


def like(pattern: str, any_case: bool) -> Callable[[str], bool]:
    def letter(found: re.Match[str]) -> str:
        return "\0" if found[0] == "%" else "." if found[0] == "_" else re.escape(found[0][-1])

    first, *rest = re.sub(r"\\[%_]|.", letter, pattern, flags=re.DOTALL).split("\0")
    # Each middle part is taken where it first fits and never tried again, so long texts stay quick.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1]) + "".join(f".*{part}" for part in rest[-1:])
    compiled = re.compile(rf"{first}{middle}\Z", re.DOTALL | (re.IGNORECASE if any_case else 0))
    return lambda text: compiled.match(text) is not None


def longest_word(pattern: str) -> str:
    """The longest stretch of a `like` pattern that stands for itself, and that JSON has no short escape for."""
    return max(re.split(r'[%_\\"/\x00-\x1f]', pattern), key=len)


def regular_expression(pattern: str) -> Callable[[str], bool]:
    import regex

    try:
        compiled = regex.compile(pattern)
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None

    def finds(text: str) -> bool:
        try:
            return compiled.search(text, timeout=_SECONDS * (1 + len(text) / 1e6)) is not None
        except TimeoutError:
            raise ConditionLimitError(
                f"the pattern `{clipped(pattern)}` took over {_SECONDS} s on a text of {len(text):,} characters",
                "write it without a repeat inside a repeat, such as `(a+)+`",
            ) from None

    return finds


def search(finds: Callable[[str], bool], text: str, word: str = "") -> bool:
    """In a list or an object, a pattern sees the text of the strings. It may also spell the escapes that JSON needs."""
    if word not in text and "\\u" not in text:  # Most texts lack it, which is quick to see.
        return False
    if "\\" not in text or not looks_like_json(text):
        return finds(text)
    as_json = text
    if "\\u" in text or "\\/" in text:
        as_json = _CODE_POINTS.sub(lambda found: json.dumps(_letters(found), ensure_ascii=False)[1:-1], text)
    return finds(as_json) or finds(unescaped(text))


def unescaped(text: str) -> str:
    if "\\" not in text or not looks_like_json(text):
        return text
    return "\\".join(map(_without_escapes, text.split("\\\\")))


def _without_escapes(text: str) -> str:
    """It has no escaped backslash. Code points come last, since one of them may stand for a backslash."""
    for escape, letter in _SHORT_ESCAPES:
        text = text.replace(escape, letter)
    return _CODE_POINTS.sub(_letters, text) if "\\u" in text else text


def _letters(escapes: re.Match[str]) -> str:
    return str(json.loads(f'"{escapes[0]}"'))
