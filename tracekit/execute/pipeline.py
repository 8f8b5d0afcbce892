"""Checking a whole input: load its rows, partition them by run, check each partition, and merge."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import polars as pl
from msgspec.structs import replace

from tracekit.execute.buckets import (
    Chunk,
    Partition,
    Rows,
    concatenated,
    partitions,
    sorted_by_run,
    split_by_run,
    split_by_trace,
)
from tracekit.execute.correlation import correlated_chunks
from tracekit.execute.decode import Decoder
from tracekit.execute.hints import attribute_with_states, with_level_hint
from tracekit.execute.load import PARTITION_FRACTION, LoadedRows, RowLoader
from tracekit.execute.merge import merged
from tracekit.execute.options import OutputNeeds, Period, Progress, Resources
from tracekit.execute.partition import PartitionChecker, PartitionResult
from tracekit.execute.plan import InputSummary, Plan, combined, needs_window, plan_for
from tracekit.execute.sizes import MEMORY_PER_PROCESS
from tracekit.execute.spelling import require_score_fields, sampled_paths
from tracekit.execute.spill import SpillStore, TempSpillDir
from tracekit.execute.threads import Threads
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.results.results import Results
from tracekit.rules.machine import Machine
from tracekit.steps.spans.calls import MessagesNeededError
from tracekit.steps.spans.correlation import may_be_correlated

if TYPE_CHECKING:
    from tracekit.execute.cluster import Cluster

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MAX_SHARE_BYTES = 512 << 20
_MIN_ROWS_PER_THREAD = 100_000


def check(
    inputs: Inputs,
    machines: Sequence[Machine],
    needs: OutputNeeds,
    period: Period = Period(),  # noqa: B008 - both are frozen.
    resources: Resources = Resources(),  # noqa: B008
    progress: Progress = lambda *_: None,
) -> Results:
    if inputs.size is not None and not needs.calls:  # A pipe cannot be read twice.
        with contextlib.suppress(MessagesNeededError):
            return _check(inputs, machines, needs, period, resources, progress)
    return _check(inputs, machines, replace(needs, calls=True), period, resources, progress)


def _check(
    inputs: Inputs,
    machines: Sequence[Machine],
    needs: OutputNeeds,
    period: Period,
    resources: Resources,
    progress: Progress,
) -> Results:
    spill_dirs: list[TempSpillDir] = []

    def store() -> SpillStore:
        spill_dirs[:] = spill_dirs or [TempSpillDir(resources.spill, private=resources.engine == "local")]
        return spill_dirs[0].store

    try:
        with _engine(resources.engine) as engine:
            pipeline = _Pipeline(engine, resources, store, progress)
            loader = RowLoader(Decoder(machines, needs, inputs.names), resources.memory, store)
            diagnostics, layer_rows = pipeline.load(inputs, loader)
            named = {name for loaded in layer_rows for name in loaded.converted_files}
            diagnostics.files += sorted(named.difference(diagnostics.files))
            layers = []
            for number, (rules, loaded) in enumerate(zip(machines, layer_rows, strict=True)):
                loaded.evidence.require_clear_dates(diagnostics.files)
                checker = PartitionChecker(rules, needs, period, diagnostics.files, loaded.evidence, str(number))
                outcomes, summary, plan = pipeline.outcomes(checker, loaded)
                hinted = _hinted(inputs, outcomes, rules)
                lacks = loaded.diagnostics.spared_messages and any(each.needs_messages for each in outcomes)
                if hinted or lacks:
                    for each in spill_dirs:
                        each.remove()
                    machines = [*machines[:number], hinted or rules, *machines[number + 1 :]]
                    needs = replace(needs, all_messages=needs.all_messages or lacks)
                    return check(inputs, machines, needs, period, resources, progress)
                layer = merged(outcomes, summary, plan, rules, loaded.diagnostics, diagnostics)
                sampled = sampled_paths(inputs, rules) if needs.advice and layer.unknown_paths else set()
                layers.append(replace(layer, known_paths=layer.known_paths | sampled, holds=spill_dirs))
            if needs.scores:
                require_score_fields(inputs, layers[0])
            return Results(layers, diagnostics)
    except BaseException:
        for each in spill_dirs:
            each.remove()
        raise


def _hinted(inputs: Inputs, outcomes: Sequence[PartitionResult], rules: Machine) -> Machine | None:
    """Rules to start again with, if runs that showed no declared state have some in an attribute."""
    lines: dict[int, set[int]] = {}
    for file, line in (place for outcome in outcomes for place in outcome.stateless):
        lines.setdefault(file, set()).add(line)
    level = attribute_with_states(inputs, lines, rules) if lines and not rules.trace.hinted_level else None
    return with_level_hint(rules, level) if level else None


def _engine(name: str) -> contextlib.AbstractContextManager["Threads | Cluster"]:
    if name == "local":
        return contextlib.nullcontext(Threads())
    from tracekit.execute.cluster import cluster

    return cluster()


class _Pipeline:
    def __init__(
        self, engine: "Threads | Cluster", resources: Resources, store: Callable[[], SpillStore], progress: Progress
    ) -> None:
        self._engine, self._store, self._progress = engine, store, progress
        self._is_local = resources.engine == "local"
        # Local threads share one budget, so with more than two of them each partition gets less.
        self._max_bytes = resources.memory * PARTITION_FRACTION * (2 / max(engine.workers, 2) if self._is_local else 1)

    def load(self, inputs: Inputs, loader: RowLoader) -> tuple[ReadDiagnostics, list[LoadedRows]]:
        size = inputs.size
        if not self._is_local:
            loader = replace(loader, store=partial(SpillStore, self._store().folder), spills_all=True)
        if self._is_local or size is None:
            loader = replace(loader, workers=min(pl.thread_pool_size(), loader.memory // MEMORY_PER_PROCESS))
            return loader(inputs, lambda more: self._progress("reading", more, size))
        shares = list(inputs.shares(min(_MAX_SHARE_BYTES, size // (self._engine.workers * 2))))
        diagnostics = ReadDiagnostics(loader.decoder.files)
        layer_rows = [LoadedRows(diagnostics.branch()) for _ in loader.decoder.machines]
        for share, (own, loaded) in zip(shares, self._engine.map(loader, shares), strict=True):
            self._progress("reading", share.size or 0, size)
            diagnostics.add(own)
            for whole, part in zip(layer_rows, loaded, strict=True):
                whole.add(part)
        return diagnostics, layer_rows

    def outcomes(
        self, checker: PartitionChecker, loaded: LoadedRows
    ) -> tuple[list[PartitionResult], InputSummary, Plan]:
        rules = checker.rules
        parts = self._spilled(checker, loaded) if loaded.chunks else self._in_memory(checker, loaded)
        plan = None
        if len(parts) > 1 and needs_window(rules):
            plan = plan_for(combined(self._map("surveying", checker.summarize, parts)), rules)
        outcomes = self._map("checking", partial(checker.check, plan=plan), parts)
        while True:  # Each round chooses the level for one more depth of nested machines.
            plan = plan_for(summary := combined(outcome.seen for outcome in outcomes), rules)
            outdated = [at for at, each in enumerate(outcomes) if each.plan and not each.plan.agrees_with(plan)]
            if not outdated:
                return outcomes, summary, plan
            again = self._map("checking again", partial(checker.check, plan=plan), [parts[at] for at in outdated])
            for at, outcome in zip(outdated, again, strict=True):
                outcomes[at] = outcome

    def _in_memory(self, checker: PartitionChecker, loaded: LoadedRows) -> Sequence[Rows | Partition]:
        """Rows are checked in parts, one for each thread, only where it is plain which of them make one run."""
        held, loaded.held = loaded.held, {}
        if len(held) == 1 and not needs_window(checker.rules):
            [(kind, frames)] = held.items()
            count = min(self._engine.workers, sum(map(len, frames)) // _MIN_ROWS_PER_THREAD)
            if count > 1 and kind == "events" and all("run" in each.columns for each in frames):
                return [{kind: part} for part in self._engine.map(sorted_by_run, split_by_run(frames, count))]
            trace, calls = checker.rules.trace, checker.needs.calls
            if count > 1 and kind == "spans" and not any(may_be_correlated(each, trace, calls) for each in frames):
                return [{kind: part} for part in split_by_trace(frames, count, pl.Series(checker.files))]
        return [{kind: concatenated(held.pop(kind)) for kind in list(held)}] if held else []

    def _spilled(self, checker: PartitionChecker, loaded: LoadedRows) -> Sequence[Partition]:
        def partitioned(chunks: Sequence[Chunk]) -> list[Partition]:
            return list(partitions(self._store(), chunks, self._max_bytes, self._engine.workers))

        parts, files = partitioned(loaded.chunks), pl.Series(checker.files, dtype=pl.String)
        moved = loaded.may_be_correlated and correlated_chunks(
            parts, checker.rules.trace, files, checker.name, self._map
        )
        return partitioned(moved) if moved else parts

    def _map(self, stage: str, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        results = []
        with contextlib.closing(self._engine.map(work, items)) as pending:
            for result in pending:
                results.append(result)
                self._progress(stage, 1, len(items))
        return results
