"""What the rules need from the input, and the rows that are decoded for each set of them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl
from msgspec import Struct

from tracekit.checks.limits import COST, TOKENS
from tracekit.checks.registry import data_paths
from tracekit.conditions.names import ARGS_GAP, HEARD, PAYLOADS, is_of
from tracekit.execute.options import OutputNeeds
from tracekit.execute.result_filter import result_filter
from tracekit.execute.sizes import MIN_BYTES_PER_PROCESS, SHARE_FRACTION, USUAL_MEMORY, WHOLE_FILE_BYTES
from tracekit.execute.spill import all_columns, without_empty_columns
from tracekit.frames import has_any
from tracekit.read.batches import Batch, Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.fields import CONVERTED, RECORDED
from tracekit.read.inputs import Inputs
from tracekit.read.io.ahead import prefetch
from tracekit.read.io.blocks import BLOCK_BYTES
from tracekit.read.items import MODEL_CALL
from tracekit.read.projection import Projection, roots
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE, named_paths
from tracekit.rules.readings import result_readers
from tracekit.steps.activities import OWN_ERROR, USAGE
from tracekit.steps.conversation import needs_conversation, source_fields
from tracekit.steps.converted import describe_converted
from tracekit.steps.events.fields import describe_events, other_keys
from tracekit.steps.events.record import describe_record, optional_line_keys
from tracekit.steps.levels import may_be_loop
from tracekit.steps.scores import score_paths
from tracekit.steps.spans.describe import SPAN_EVENTS, attribute_keys, describe_spans, dialects_in, keys_by_span_name
from tracekit.steps.spans.messages import message_events

if TYPE_CHECKING:
    from tracekit.shell.cache import Scripts

_CONVERTED_COLUMN, _RECORD_COLUMN = "@" + CONVERTED[0], "@" + RECORDED[0]


class DecodedRows(Struct, frozen=True):
    layer: int
    kind: Kind
    rows: pl.DataFrame

    def __reduce__(self) -> tuple[object, ...]:
        return _restored, (self.layer, self.kind, without_empty_columns(self.rows), self.rows.schema)


def _restored(layer: int, kind: Kind, rows: pl.DataFrame, schema: pl.Schema) -> DecodedRows:
    return DecodedRows(layer, kind, rows.select(all_columns(rows.schema, schema)))


class ShareDiagnostics(Struct, frozen=True):
    """The diagnostics of one share, which is a group of files or a byte range of a large one."""

    shared: ReadDiagnostics
    layers: list[ReadDiagnostics]


Decoded = DecodedRows | ShareDiagnostics
_OnProgress = Callable[[int], None] | None


class Decoder(Struct, frozen=True, dict=True):
    machines: Sequence[Machine]
    needs: OutputNeeds
    files: list[str]

    @cached_property
    def _projection(self) -> Projection:
        return projection_for(self.machines, self.needs)

    def decode(
        self, inputs: Inputs, workers: int, progress: _OnProgress, memory: int = USUAL_MEMORY
    ) -> Generator[Decoded, None, None]:
        """In the order of the input, however many processes decode it."""
        size = inputs.size or 0
        if (workers := min(workers, size // MIN_BYTES_PER_PROCESS)) < 2:
            yield from self._decode_share(inputs, progress, reads_ahead=not 0 < size < BLOCK_BYTES)
            return
        from tracekit.execute.processes import map_in_processes
        from tracekit.shell import cache

        shares = inputs.shares(int(memory * SHARE_FRACTION), workers)
        results = map_in_processes(self._decoded_share, shares, _is_small, workers)
        with closing(results):
            for share, result in results:
                if result is None:
                    is_alone = share.size == size or not _is_small(share)
                    yield from self._decode_share(share, progress, reads_ahead=is_alone)
                    continue
                pieces, scripts = result
                cache.keep(scripts)
                yield from pieces
                if progress:
                    progress(share.size or 0)

    def _decoded_share(self, inputs: Inputs) -> tuple[list[Decoded], "Scripts"]:
        """With the shell lines that `result_filter` had parsed, since the rules will ask about them again."""
        from tracekit.shell import cache

        return list(self._decode_share(inputs, None, reads_ahead=False)), cache.take()

    def _decode_share(self, inputs: Inputs, progress: _OnProgress, reads_ahead: bool) -> Iterator[Decoded]:
        """A thread that reads ahead helps only where there is more than one block, and a core to spare."""
        result = ShareDiagnostics(shared := ReadDiagnostics(self.files), [shared.branch() for _ in self.machines])
        batches = inputs.read(self._projection, shared, progress)
        for batch in _read_ahead(batches) if reads_ahead else batches:
            for layer, (rules, diagnostics) in enumerate(zip(self.machines, result.layers, strict=True)):
                yield from (DecodedRows(layer, *each) for each in describe_batch(batch, rules, self.needs, diagnostics))
        yield result


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Polars reads events on every core already, and more of them in waiting would only take more memory."""
    for batch in batches:
        if batch.kind != "events":
            yield from prefetch(chain([batch], batches))
            return
        yield batch


def _is_small(share: Inputs) -> bool:
    return all(file.byte_range or (file.size or 0) < WHOLE_FILE_BYTES for file in share.files)


def paths_for(rules: Machine, needs: OutputNeeds) -> list[str]:
    to_compare = ["args"] if needs.advice and result_readers(rules) else []
    to_analyse = score_paths(rules.trace) * needs.scores + [OWN_ERROR] * needs.errors
    return list(dict.fromkeys([*data_paths(rules), *needs.paths, *to_compare, *to_analyse]))


def projection_for(machines: Sequence[Machine], needs: OutputNeeds) -> Projection:
    data = [path for rules in machines for path in paths_for(rules, needs)]
    fields = [(field, path) for rules in machines for field, path in rules.trace.fields.items()]
    levels = [rules.trace.level or "" for rules in machines]
    states = [path for field, path in fields if field in ("state", "to")]
    states += [level.removeprefix(ATTRIBUTE) for level in levels if level.startswith(ATTRIBUTE)]
    loop = any(may_be_loop(each) for rules in machines for each in rules.family)
    return Projection(
        attributes=attribute_keys(data, loop, needs.calls),
        by_span_name=keys_by_span_name(data, loop, needs.calls),
        everything=needs.content,
        span_events=SPAN_EVENTS,
        time_keys=frozenset(path for field, path in fields if field in ("time", "end")),
        named=roots([*source_fields(data), *optional_line_keys(data), *(path for _, path in fields)]),
        state_keys=roots(states),
        message_events=message_events(data, needs.calls),
        needs_result=result_filter(machines, needs),
        model_calls=needs.tokens
        or needs.calls
        or any(path.partition(".")[0] not in (*PAYLOADS, ARGS_GAP) for path in data)
        or any(_may_judge_model_calls(each) for rules in machines for each in rules.family),
    )


def _limits_usage(rules: Machine) -> bool:
    return (rules.keys.limits.get(TOKENS), rules.keys.limits.get(COST)) != (None, None)


def _may_judge_model_calls(rules: Machine) -> bool:
    """Whether a transcript's model calls can be steps, or their tokens matter."""
    level = rules.trace.level or rules.trace.hinted_level
    if may_be_loop(rules) or _limits_usage(rules):
        return True
    if level or not rules.states:
        return level != "tools"
    state = rules.state_named(MODEL_CALL)
    return (state is not None and rules.profile(state).declared) or any(
        condition.holds(*(MODEL_CALL if name == "name" else None for name in condition.names))
        or not all(name == "name" or is_of("args", [name]) for name in condition.names)
        for condition in rules.matches.values()
    )


def _split_by(rows: pl.DataFrame, column: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    marked = rows[column].is_not_null()
    return rows.filter(marked), rows.filter(~marked)


def describe_batch(
    batch: Batch, rules: Machine, needs: OutputNeeds, diagnostics: ReadDiagnostics
) -> Iterator[tuple[Kind, pl.DataFrame]]:
    """The batch's rows with our own columns in place of its text."""
    rows, data = batch.rows, paths_for(rules, needs)
    if batch.kind == "spans":
        diagnostics.dialects |= dialects_in(rows) if needs.dialects else set()
        asked = needs.calls or needs.all_messages or needs_conversation([*named_paths(rules), *needs.paths])
        yield (
            "spans",
            describe_spans(
                rows, data, needs.calls, diagnostics if {HEARD, "args", "result"} <= {*data} and not asked else None
            ),
        )
        return
    if has_any(rows, _CONVERTED_COLUMN):
        converted, rows = _split_by(rows, _CONVERTED_COLUMN)
        yield "steps", describe_converted(converted, diagnostics)
    if has_any(rows, _RECORD_COLUMN):
        recorded, rows = _split_by(rows, _RECORD_COLUMN)
        yield "events", describe_record(recorded, dict.fromkeys([*data, *["data"] * needs.content]), diagnostics)
    if len(rows):
        others = other_keys(rows, rules.trace) if needs.content else []
        events = describe_events(rows, rules.trace, dict.fromkeys([*data, *others]), diagnostics)
        # An amount that cannot be read is a fault even so.
        keeps_usage = needs.tokens or any(map(_limits_usage, rules.family))
        yield "events", events if keeps_usage else events.drop(USAGE, strict=False)
