"""A guard's record: JSON lines that `lint` reads, and that a run is resumed from."""

import errno
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, Protocol

import msgspec

from tracekit.errors import TracekitError
from tracekit.live.claims import claim
from tracekit.model import RECORD_KEY, RECORD_VERSION, SECOND
from tracekit.values import encode

Kind = Literal[
    "node.started",
    "tool.called",
    "state.entered",
    "node.completed",
    "node.failed",
    "interrupt.raised",
    "step.resumed",
    "step.refused",
    "workflow.completed",
    "message",
]
_TIME = re.compile(r"(.{19})(?:\.(\d{1,9}))?(Z|[+-][\d:]+)?")  # `datetime` would drop the nanoseconds.
_QUOTED = re.compile(rb'"(?:[^"\\]|\\.)*+"')
_decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode


class RecordLine(msgspec.Struct):
    """A line as it is read back."""

    ts: str
    type: Kind
    node: str = ""
    tool: str | None = None
    step_id: int = 0
    call_id: str | None = None
    actor: str | None = None
    event: str | None = None
    args: Any = None
    data: Any = None
    result: Any = None
    tokens: float | None = None
    cost: float | None = None
    lost: bool = False
    limit: str | None = None
    role: str = ""
    text: str = ""

    @property
    def time(self) -> int:
        if not (parts := _TIME.fullmatch(self.ts)):
            raise ValueError(f"`ts` is {self.ts!r}, which is no ISO 8601 time")
        seconds, fraction, zone = parts.groups("")
        return int(datetime.fromisoformat(seconds + (zone or "Z")).timestamp()) * SECOND + int(fraction.ljust(9, "0"))


def line_of(run: str, kind: Kind, at: int, keys: Mapping[str, object]) -> bytes:
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at // SECOND)) + f".{at % SECOND:09}Z"
    head = {RECORD_KEY: RECORD_VERSION, "run_id": run, "ts": stamp, "type": kind}
    return encode(head | {key: value for key, value in keys.items() if value is not None})


def parsed_line(text: bytes) -> RecordLine:
    """Raises ValueError."""
    return msgspec.convert(_decode(text), RecordLine, strict=False)


class LineWriter(Protocol):
    shown: str

    def write(
        self, kind: Kind, at: int, keys: Mapping[str, object], *, sync: bool = ..., retry: bool = ...
    ) -> None: ...


class Record:
    """The file is opened for each write, so that runs and processes can share it and none holds it open."""

    def __init__(self, path: str | os.PathLike[str], run: str) -> None:
        self.shown = os.fspath(path)
        self._path, self._run = os.path.abspath(path), run
        self._pending: list[bytes] = []
        try:
            self._claim = claim(self._path, run)
        except BlockingIOError:
            raise TracekitError(
                f"{self.shown}: another process is guarding the run `{run}`; wait for it to end, or give both `store` "
                "in place of `record`"
            ) from None

    def release(self) -> None:
        self._claim = None

    def write(self, kind: Kind, at: int, keys: Mapping[str, object], *, sync: bool = False, retry: bool = True) -> None:
        """Raises OSError. With `retry`, a line that could not be written goes out with the next one."""
        line = line_of(self._run, kind, at, keys) + b"\n"
        self._pending.append(line)
        try:
            self._flush(sync)
        except OSError:
            if not retry and line in self._pending:
                self._pending.remove(line)
            raise

    def _flush(self, sync: bool) -> None:
        with open(self._path, "ab+", buffering=0) as file:
            lead = b""
            if os.fstat(file.fileno()).st_size:
                file.seek(-1, os.SEEK_END)
                lead = b"" if file.read(1) == b"\n" else b"\n"  # A writer that died may have left half a line.
            while self._pending:
                if file.write(line := lead + self._pending[0]) != len(line):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                lead = b""
                del self._pending[0]
            if sync and os.path.isfile(self._path):
                os.fsync(file.fileno())

    def lines(self) -> list[RecordLine]:
        """The run's lines, in the order of their times."""
        try:
            return sorted(self._lines(), key=lambda line: line.time)
        except OSError as error:
            raise TracekitError(
                f"{self.shown}: cannot read the record: {error.strerror}; name the file that the run was recorded to"
            ) from None

    def _lines(self) -> Iterator[RecordLine]:
        with open(self._path, "rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    keys = _decode(text.removeprefix(b"\xef\xbb\xbf"))
                except ValueError as error:
                    if self._is_damaged(text):
                        raise self._not_a_record(number, error) from None
                    continue  # Half a start never ran, and half an end leaves its step unsettled.
                if RECORD_KEY in keys and keys.get("run_id") == self._run:
                    yield self._line(keys, number)

    def _is_damaged(self, text: bytes) -> bool:
        """A whole line of this run may be all that tells of an effect. A crash cuts a line, and never closes it."""
        bare = _QUOTED.sub(b"", text)
        is_whole = b'"' not in bare and bare.count(b"{") <= bare.count(b"}")
        names = (json.dumps(self._run, ensure_ascii=escaped).encode() for escaped in (False, True))
        return is_whole and RECORD_KEY.encode() in text and any(name in text for name in names)

    def _not_a_record(self, number: int, error: ValueError) -> TracekitError:
        return TracekitError(f"{self.shown}:{number}: not a line that a guard wrote: {error}; restore it from a copy")

    def _line(self, keys: dict[str, Any], number: int) -> RecordLine:
        if str(keys[RECORD_KEY]).removesuffix(".0") != str(RECORD_VERSION):
            cause = f"this record is of format {keys[RECORD_KEY]}, and this tracekit reads {RECORD_VERSION}"
            raise TracekitError(f"{self.shown}:{number}: {cause}; upgrade tracekit")
        try:
            line = msgspec.convert(keys, RecordLine, strict=False)
            _ = line.time
        except ValueError as error:
            raise self._not_a_record(number, error) from None
        return line
