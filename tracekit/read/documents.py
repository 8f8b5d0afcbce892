"""JSON values that know their line, and what can be saved from JSON that is broken."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Context, Decimal
from functools import cache, cached_property
from typing import Any

import msgspec

from tracekit.encoding import decode_text
from tracekit.read.items import Fault, Skipped
from tracekit.values import as_text


class _LongFloat(float):
    """A number with more digits than a float holds. Readers compute with the float, and its text has every digit."""

    digits: str

    def __str__(self) -> str:
        return self.digits


def exact_float(text: str) -> float:
    number = float(text)
    if (len(text) < 16 and "e" not in text.lower()) or repr(number) == text:
        return number
    exact = Decimal(text, Context(traps=[]))
    if exact == Decimal(repr(number)):
        return number
    long = _LongFloat(number)
    long.digits = as_text(exact) or text
    return long


@cache
def object_decoder(shape: Any) -> Callable[[bytes], Any]:
    """With a struct or a typed dict as the shape, the keys that it does not name are checked but never decoded."""
    return msgspec.json.Decoder(shape, float_hook=exact_float).decode


decode_json = msgspec.json.Decoder(float_hook=exact_float).decode
_check = msgspec.json.Decoder(msgspec.Raw).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_elements = msgspec.json.Decoder(list[msgspec.Raw]).decode
_scan = json.JSONDecoder(strict=False).raw_decode

BROKEN = (ValueError, RecursionError)
_OPENS_RECORD = r'\{|\[\s*(?:[\[{"]|$)'
_OPENING = re.compile(_OPENS_RECORD.encode())
_OPENING_LINE = re.compile(rf"^(?:{_OPENS_RECORD})", re.MULTILINE)
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_ESCAPE = re.compile(rb"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)|\\.")
_CONTINUATION = re.compile(rb"[ \t]+\S|[,\]}]")
_LONE_BRACE = re.compile(rb'\n\{\r?\n\s+"')
# A program that writes no space around an object's first key writes none after it either. Polars reads both patterns.
COMPACT_OBJECT, NEEDLESS_ESCAPE = r'^\{(?:\}|"[^"]*":[^ \t\r])', r"\\[u/]"
_HEAD_BYTES = 1 << 16
_SEARCH_BYTES = 64  # A search takes time for each byte of what it looks for.
_GAP = re.compile(r"[\s,]*")


class Json(msgspec.Struct, eq=False, dict=True):
    """One JSON value, which may yet prove broken when it is decoded."""

    data: bytes
    line: int

    @cached_property
    def value(self) -> Any:
        return decode_json(self.data)

    @cached_property
    def members(self) -> dict[str, msgspec.Raw]:
        return _members(self.data) if self.data.startswith(b"{") else {}

    @cached_property
    def _elements(self) -> list[msgspec.Raw]:
        """Several formats may ask for those of one large document."""
        return _elements(self.data)

    @property
    def is_list(self) -> bool:
        return self.data.startswith(b"[")

    def without(self, *keys: str) -> dict[str, Any]:
        """This object, decoded but for the large members that are read one by one, or not at all."""
        held = self.members.copy()
        for key in keys:
            held.pop(key, None)
        return dict(zip(held, decode_json(b"[%b]" % b",".join(held.values())), strict=True))

    def has_list(self, key: str) -> bool:
        return memoryview(self.members[key])[0] == ord("[")

    def member(self, key: str) -> "Json":
        data = bytes(self.members[key])
        start = self.data.find(data[:_SEARCH_BYTES])
        if not self.data.startswith(data, start):
            start = self.data.find(data, start)
        return Json(data, self.line + self.data.count(b"\n", 0, start))

    def each(self, *keys: str) -> Iterator["Json"]:
        """The elements of this list, or of the lists under these keys."""
        for key in keys:
            if key in self.members:
                yield from self.member(key).each()
        if self.is_list and not keys:
            line, counted, position, one_line = self.line, 0, 1, b"\n" not in self.data
            for data in map(bytes, self._elements):
                if not one_line:
                    # Only spaces and a comma lie between two elements.
                    start = self.data.find(data[0], position)
                    line += self.data.count(b"\n", counted, start)
                    counted, position = start, start + len(data)
                yield Json(data, line)


class Line(msgspec.Struct, gc=False):
    """A line of a log, decoded already. It is made much faster than a `Json`."""

    data: bytes
    line: int
    value: Any


def opens_record(line: bytes) -> bool:
    return _OPENING.match(line) is not None


def _as_utf8(data: bytes) -> bytes:
    return data if data.isascii() else decode_text(data).encode()


def relaxed(data: bytes) -> bytes:
    """Strict JSON for what programs really write: NaN, half an emoji, or text that is not UTF-8."""
    data = _as_utf8(data)
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_A_NUMBER.sub(lambda found: found[1] or b"null", data)
    if b"\\ud" in data or b"\\uD" in data:
        data = _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
    return data


def decode_relaxed(data: bytes) -> Any:
    """For a value that was passed over in its line. One that Python cannot hold, as a huge number, stays text."""
    with suppress(*BROKEN):
        return decode_json(data)
    try:
        return decode_json(data := relaxed(data))
    except BROKEN:
        return data.decode()


def text_of_json(data: bytes) -> str | None:
    """`as_text` of a value that was passed over. An object that is written as that text is not decoded."""
    text = decode_text(data)
    is_compact = re.match(COMPACT_OBJECT, text) and not re.search(NEEDLESS_ESCAPE, text)
    return text if is_compact else as_text(decode_relaxed(data))


def is_json(data: bytes) -> bool:
    try:
        _check(data)
    except BROKEN:
        return False
    return True


def is_spread(head: bytes) -> bool:
    """Whether the file's JSON values run over several lines."""
    body = head.lstrip()
    end = body.find(b"\n") + 1 or len(body)
    first = body[:end].rstrip()
    goes_on = first.endswith((b"{", b"[", b",")) or first.startswith(b"[") or _CONTINUATION.match(body, end)
    if goes_on and opens_record(first) and not is_json(first):
        return True
    # A search for a literal line break is much faster than one for `^`.
    return _LONE_BRACE.search(b"\n" + head[:_HEAD_BYTES]) is not None


def split_lines(data: bytes) -> Iterator[bytes]:
    """As `split` gives them. On long lines `find` is several times faster, and each is still in the cache when read."""
    start = 0
    while (end := data.find(b"\n", start)) >= 0:
        yield data[start:end]
        start = end + 1
    yield data[start:]


def spread_values(data: bytes) -> Iterator[Json | Fault | Skipped]:
    """The values of a file in which they run over several lines, perhaps with other text between them."""
    data = _as_utf8(data)
    if is_json(data) or is_json(data := relaxed(data)):
        body = data.lstrip()
        yield Json(body, 1 + data.count(b"\n", 0, len(data) - len(body)))
    else:
        yield from salvage(data.decode().replace("\ufeff", ""), 1)


def salvage(text: str, line: int) -> Iterator[Json | Fault | Skipped]:
    """Each whole value that begins a line, and each whole element of a list that is broken."""
    position, broken = 0, False
    while True:
        found = _OPENING_LINE.search(text, position)
        start = found.start() if found else len(text)
        if not broken and (others := sum(bool(each.strip()) for each in text[position:start].splitlines())):
            yield Skipped("line", "of plain text", others)
        if not found:
            return
        line += text.count("\n", position, start)
        end = _end_of_value(text, start)
        broken = isinstance(end, Exception)
        if isinstance(end, int):
            while text.startswith("{", end) and isinstance(following := _end_of_value(text, end), int):
                yield Json(text[start:end].encode(), line)
                line, start, end = line + text.count("\n", start, end), end, following
            yield Json(text[start:end].encode(), line)
        elif text[start] == "[":
            yield from _salvage_list(text, start, line)
            return
        else:
            yield _fault(end, text, start, line)
            end = start + 1
        line, position = line + text.count("\n", start, end), end


def _salvage_list(text: str, opening: int, line: int) -> Iterator[Json | Fault]:
    position, counted = opening + 1, opening
    while True:
        start = _GAP.match(text, position).end()  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        if text[start : start + 1] == "]":
            if text[start + 1 :].strip():
                yield Fault("text follows the end of the list", line)
            return
        end = _end_of_value(text, start)
        if isinstance(end, int):
            yield Json(text[start:end].encode(), line)
            position = end
            continue
        yield _fault(end, text, start, line)
        indent = text[text.rfind("\n", 0, start) + 1 : start]
        position = text.find(f"\n{indent}{{" if indent.isspace() else "\n{", start)
        if position < 0:
            return


def _end_of_value(text: str, start: int) -> int | Exception:
    try:
        return _scan(text, start)[1]
    except BROKEN as error:
        return error


def _fault(error: Exception, text: str, start: int, line: int) -> Fault:
    if not isinstance(error, json.JSONDecodeError):
        return Fault("it nests too deeply, or holds a number that is too long", line)
    if error.msg.startswith("Unterminated") or not text[error.pos :].strip():
        return Fault("the JSON is cut off", line)
    return Fault(f"not valid JSON ({error.msg.lower()})", line + text.count("\n", start, error.pos))
