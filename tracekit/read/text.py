"""The records of a text file: JSON lines, perhaps among other log lines, or JSON that runs over several lines."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, count, islice

import polars as pl

from tracekit.read.documents import (
    BROKEN,
    Json,
    Line,
    is_json,
    is_spread,
    object_decoder,
    opens_record,
    relaxed,
    salvage,
    split_lines,
    spread_values,
)
from tracekit.read.event_lines import block_table
from tracekit.read.formats import log_formats, otlp, value_formats
from tracekit.read.formats.format import SHAPE_ERRORS, Log, shape_fault
from tracekit.read.io.ahead import map_ahead
from tracekit.read.io.blocks import BLOCK_BYTES, Block
from tracekit.read.io.limits import joined
from tracekit.read.items import Event, EventTable, ExportPage, Fault, Item, Skipped
from tracekit.read.likeness import holds_trace
from tracekit.read.logfmt import paired_event
from tracekit.read.projection import Projection
from tracekit.read.replies import error_in, is_only_an_error, is_reply, omissions, records_in

_BULK_BYTES = 1 << 16
_LOG_HEAD_BYTES, _LOG_HEAD_LINES = 1 << 20, 30
_LOG_STRETCH_BYTES = 1 << 17
_MOST_EXAMINED = 100
_LIST_OF_NAMES = re.compile(rb'\[\s*"')
_NOTHING = re.compile(rb"\s*+(\[\]\s*+)?")


class TextReader:
    """Reads one file, and adds the names of the formats that it meets to `formats`."""

    def __init__(self, projection: Projection, formats: dict[str, None], pairs: bool, lists: int = 0) -> None:
        self._projection = projection
        self._formats = formats
        self._pairs = pairs
        self._lists = lists
        self._keys: set[str] = set()
        self._unread = 0

    def read(self, first: Block, blocks: Iterator[Block]) -> Iterator[Item]:
        """`blocks` begins with `first`."""
        log = _log_format(first, 1)  # This spares a search of the whole file.
        if log is None and is_spread(first.data):
            return self._values(spread_values(joined(block.data for block in blocks)))
        if log := log or _log_format(first):
            self._formats[log.name] = None
            return _read_log(log, blocks, self._projection)
        return self.by_line(blocks)

    def by_line(self, blocks: Iterator[Block]) -> Iterator[Item]:
        for block in blocks:
            yield from self._block(block, table := self._table(block))
            if table is not None and len(block.data) >= BLOCK_BYTES // 2:
                break
        else:
            return
        # More events may follow. Polars leaves a core idle for a part of each block, so two are read at once.
        for block, table in map_ahead(lambda each: (each, self._table(each)), blocks):
            yield from self._block(block, table)

    def _table(self, block: Block) -> pl.DataFrame | None:
        try:
            keys = self._keys_of_events(block)
            table = None if keys is None else block_table(block, keys, self._projection)
        except pl.exceptions.ComputeError:  # Polars reads only UTF-8.
            return None
        self._keys = self._keys | (keys or set())  # Another thread may be reading the old set.
        return table

    def _block(self, block: Block, table: pl.DataFrame | None) -> Iterator[Item]:
        if _NOTHING.fullmatch(block.data):
            return
        if table is None:
            for number, line in enumerate(split_lines(block.data), block.line):
                yield from self._line(line, number)
            return
        self._formats["events"] = None
        marks = [pl.col(name).is_not_null() for name in table.columns if name[1:] in self._projection.event_marks]
        marked = table.select(pl.any_horizontal(False, *marks)).to_series()
        if marked.all():
            yield EventTable(table)
            return
        yield EventTable(table.filter(marked))
        lines = block.data.split(b"\n")
        for row in (~marked).arg_true():
            yield from self._line(lines[row], block.line + row)

    def _keys_of_events(self, block: Block) -> set[str] | None:
        """The wanted keys that are known so far, if the block is large and holds events."""
        if len(block.data) < _BULK_BYTES or self._projection.everything or otlp.is_plain_request(block.data):
            return None
        first = [Json(line, 0) for line in block.data[:_BULK_BYTES].split(b"\n", 20)[:-1]]
        try:
            keys = {key for value in first for key in value.members}
            claimed = any(each.claims(value) for value in first for each in value_formats())
        except BROKEN:
            return None
        is_of_events = not claimed and not self._projection.event_marks.isdisjoint(keys)
        return self._keys | (keys & self._projection.event_keys) if is_of_events else None

    def _line(self, line: bytes, number: int) -> Iterator[Item]:
        line = line.strip().removeprefix(codecs.BOM_UTF8)
        if not line:
            return
        if not opens_record(line):
            # A logger may put the time and level before the record.
            whole, line = line, line[max(line.find(b'{"'), 0) :]
            is_value = whole.endswith(b"=" + line) and paired_event(whole, number, self._projection)
            if is_value or not line.startswith(b"{") or not is_json(line := relaxed(line)):
                event = paired_event(whole, number, self._projection) if self._pairs and b"=" in whole else None
                if event:
                    self._formats["key=value log"] = None
                yield event or Skipped("line", "of plain text")
                return
        try:
            items = list(self._value(Json(line, number)))
        except BROKEN:
            items = list(self._values(salvage(relaxed(line).decode(), number)))
        yield from items

    def _values(self, values: Iterator[Json | Fault | Skipped]) -> Iterator[Item]:
        for value in values:
            try:
                yield from self._value(value) if isinstance(value, Json) else [value]
            except BROKEN as error:
                assert isinstance(value, Json)
                yield Fault(f"not valid JSON ({str(error)[:80]})", value.line)

    def _value(self, value: Json) -> Iterator[Item]:
        """Raises one of `BROKEN` if the value is not JSON."""
        for known in value_formats():
            if known.claims(value):
                self._formats[known.name] = None
                try:
                    yield from known.read(value, self._projection)
                    if not otlp.is_plain_request(value.data) and is_reply(value):
                        yield from omissions(value, known.name)
                except SHAPE_ERRORS as error:
                    value.value  # noqa: B018 - raises if the fault is in the JSON itself.
                    yield shape_fault("record", error, value.line)
                return
        if _LIST_OF_NAMES.match(value.data):
            yield from self._list_of_states(value)
        elif value.is_list:
            yield from self._values(value.each())
        elif isinstance(value.value, dict) and self._projection.is_event(value.value):
            self._formats["events"] = None
            yield Event(value.value, value.line)
        else:
            yield from self._unclaimed(value)

    def _unclaimed(self, value: Json) -> Iterator[Item]:
        """It may be a reply that wraps records of a known format."""
        records = records_in(value) if is_reply(value) else None
        name = next((known.name for known in value_formats() if records and known.claims(records[0])), None)
        if records and name:
            yield from self._values(iter(records))
            yield from omissions(value, name)
            return
        if records == []:
            # It may be the last page of a series, but does not show by itself that it is about traces.
            yield from (each for each in omissions(value, None) if isinstance(each, ExportPage) and not each.cause)
        self._unread += 1
        like_trace = self._unread <= _MOST_EXAMINED and holds_trace(value.value)
        error = error_in(value) if is_only_an_error(value) else None
        if records == [] and not error:
            yield Skipped("record", "with no state", 0, like_trace=like_trace)
        else:
            yield Skipped("record", "with no state", 1, tuple(value.members), like_trace, error)

    def _list_of_states(self, value: Json) -> Iterator[Item]:
        self._formats["lists of states"] = None
        self._lists += 1
        for name in value.each():
            if isinstance(name.value, str):
                yield Event({"run": self._lists, "state": name.value}, name.line, local=True)
            else:
                yield Fault("a list of states holds something that is not a name", name.line)


def format_of_lines(head: Block) -> str | None:
    """The format of a file's first line, if it is one that Python decodes and that needs no other line."""
    first = Json(next(split_lines(head.data)).strip(), 1)
    if not opens_record(head.data) or not is_json(first.data) or is_spread(head.data) or _log_format(head):
        return None
    return next((known.name for known in value_formats() if known.claims(first)), None)


def _log_format(block: Block, lines: int = _LOG_HEAD_LINES) -> Log | None:
    for line in islice(split_lines(block.data[:_LOG_HEAD_BYTES]), lines):
        if not line.strip() or otlp.is_plain_request(line):  # Asking each log about it would decode it a second time.
            continue
        value = Json(line.strip(), 0)
        with suppress(*SHAPE_ERRORS):
            if log := next((log for log in log_formats() if value.members and log.claims(value)), None):
                return log
    return None


def _read_log(log: Log, blocks: Iterator[Block], projection: Projection) -> Iterator[Item]:
    others: list[Item] = []
    numbers, decode = count(1), object_decoder(log.shape(projection))

    def stretches() -> Iterator[Iterator[Line]]:
        """Some lines at a time, which need no loop in Python unless one is broken."""
        nonlocal numbers
        for block in blocks:
            stream, numbers = io.BytesIO(block.data), count(block.line)
            while lines := stream.readlines(_LOG_STRETCH_BYTES):
                try:
                    values = list(map(decode, lines))
                except BROKEN:
                    yield chain.from_iterable(map(records_on, lines, numbers))
                else:
                    yield map(Line, lines, numbers, values)

    def records_on(line: bytes, number: int) -> Iterable[Line]:
        try:
            return [Line(line, number, decode(line))]
        except BROKEN:
            return salvaged(line.strip(), number)

    def salvaged(line: bytes, number: int) -> Iterator[Line]:
        for each in salvage(relaxed(line).decode(), number):
            if not isinstance(each, Json):
                others.append(each)
            elif each.is_list or not is_json(each.data):
                others.append(Fault("this line is no record of the log", number))
            else:
                yield Line(each.data, each.line, decode(each.data))

    try:
        yield from log.read(chain.from_iterable(stretches()), projection)
    except SHAPE_ERRORS as error:
        line = next(numbers) - 1
        yield Fault(shape_fault("record", error, line).cause + ", and the log was not read beyond it", line)
    yield from others
