"""Checking a whole input: gather its rows, part them by run, check each part, and merge."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeVar

import polars as pl

from tracekit.execute import correlation
from tracekit.execute.buckets import Chunk, Partition, Rows, joined, partitions
from tracekit.execute.engines import Engine, engine_named
from tracekit.execute.load import IN_PARTS, LoadedRows, RowLoader
from tracekit.execute.merge import merged
from tracekit.execute.options import OutputNeeds, Period, Progress, Resources
from tracekit.execute.partition import PartitionChecker
from tracekit.execute.plan import combined, needs_window, plan_for
from tracekit.execute.spill import SpillStore, TempSpillDir
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.results.results import Layer, Results
from tracekit.rules.machine import Machine
from tracekit.steps.activities import run_code

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_LARGEST_SHARE = 512 << 20
_MEMORY_OF_A_PROCESS = 250 << 20
_ROWS_WORTH_A_THREAD = 200_000


def check(
    inputs: Inputs,
    machines: Sequence[Machine],
    needs: OutputNeeds,
    period: Period = Period(),  # noqa: B008 - both are frozen.
    resources: Resources = Resources(),  # noqa: B008
    progress: Progress = lambda *_: None,
) -> Results:
    spill_dirs: list[TempSpillDir] = []

    def store() -> SpillStore:
        spill_dirs[:] = spill_dirs or [TempSpillDir(resources.spill, private=resources.engine == "local")]
        return spill_dirs[0].store

    try:
        with engine_named(resources.engine) as engine:
            work = _Work(engine, resources, store, progress)
            diagnostics, intakes = work.gather(
                inputs, RowLoader(machines, needs, inputs.names, resources.memory, store)
            )
            named = {name: None for taken in intakes for name in taken.converted_files}
            diagnostics.files += sorted(named.keys() - diagnostics.files)
            layers = []
            for number, (rules, taken) in enumerate(zip(machines, intakes, strict=True)):
                checker = PartitionChecker(
                    rules, needs, period, diagnostics.files, taken.evidence.answers(diagnostics.files), str(number)
                )
                layers.append(replace(work.layer(checker, taken, diagnostics), holds=spill_dirs))
            return Results(layers, diagnostics)
    except BaseException:
        for each in spill_dirs:
            each.remove()
        raise


class _Work:
    def __init__(
        self, engine: Engine, resources: Resources, store: Callable[[], SpillStore], progress: Progress
    ) -> None:
        self._engine, self._store, self._progress = engine, store, progress
        self._is_local = resources.engine == "local"
        # On this machine the workers share one budget, of which two partitions take their usual part.
        self._most = resources.memory * IN_PARTS * (2 / max(engine.workers, 2) if self._is_local else 1)

    def gather(self, inputs: Inputs, loader: RowLoader) -> tuple[ReadDiagnostics, list[LoadedRows]]:
        size = inputs.size
        if not self._is_local:
            loader = replace(loader, store=partial(SpillStore, self._store().folder), spills_all=True)
        if self._is_local or size is None:
            loader = replace(loader, workers=min(pl.thread_pool_size(), loader.memory // _MEMORY_OF_A_PROCESS))
            return loader(inputs, lambda more: self._progress("reading", more, size))
        shares = list(inputs.shares(min(_LARGEST_SHARE, size // (self._engine.workers * 2))))
        diagnostics = ReadDiagnostics(loader.files)
        intakes = [LoadedRows(diagnostics.branch()) for _ in loader.machines]
        for share, (own, taken) in zip(shares, self._engine.map(loader, shares), strict=True):
            self._progress("reading", share.size or 0, size)
            diagnostics.add(own)
            for whole, part in zip(intakes, taken, strict=True):
                whole.add(part)
        return diagnostics, intakes

    def layer(self, checker: PartitionChecker, taken: LoadedRows, shared: ReadDiagnostics) -> Layer:
        rules = checker.rules
        parts: Sequence[Rows | Partition]
        if taken.chunks:
            parts = self._partitions(
                self._with_ties_joined(checker, taken) if taken.may_be_correlated else taken.chunks
            )
        else:
            parts = self._in_memory(taken, rules)
        plan = None
        if len(parts) > 1 and needs_window(rules):
            plan = plan_for(combined(self._map("surveying", partial(checker.look), parts)), rules)
        outcomes = self._map("checking", partial(checker.check, plan=plan), parts)
        while True:  # Each round settles the level of machines that are nested one deeper.
            plan = plan_for(seen := combined(outcome.seen for outcome in outcomes), rules)
            astray = [at for at, outcome in enumerate(outcomes) if outcome.plan and not outcome.plan.agrees_with(plan)]
            if not astray:
                return merged(outcomes, seen, plan, rules, taken.diagnostics, shared)
            again = self._map("checking again", partial(checker.check, plan=plan), [parts[at] for at in astray])
            for at, outcome in zip(astray, again, strict=True):
                outcomes[at] = outcome

    def _in_memory(self, taken: LoadedRows, rules: Machine) -> list[Rows]:
        held, taken.held = taken.held, {}
        frames = held.get("events", [])
        ways = min(self._engine.workers, sum(map(len, frames)) // _ROWS_WORTH_A_THREAD)
        # Only events know their run already, and need no shelf to be parted.
        if ways < 2 or len(held) > 1 or needs_window(rules) or not all("run" in each.columns for each in frames):
            return [{kind: joined(held.pop(kind)) for kind in list(held)}] if held else []
        events = joined(frames)
        frames.clear()
        events = events[events.select(run_code.fill_null(0)).to_series().arg_sort()]
        codes = events.select(run_code.fill_null(0)).to_series()
        cuts = sorted({0, *codes.search_sorted(codes.gather_every(len(codes) // ways + 1)), len(codes)})
        return [{"events": events[start:end]} for start, end in pairwise(cuts)]

    def _partitions(self, chunks: Sequence[Chunk]) -> list[Partition]:
        return list(partitions(self._store(), chunks, self._most, self._engine.workers))

    def _with_ties_joined(self, checker: PartitionChecker, taken: LoadedRows) -> list[Chunk]:
        parts, trace = self._partitions(taken.chunks), checker.rules.trace
        files = pl.Series(checker.files, dtype=pl.String)
        keys = pl.concat(self._map("finding ties", partial(correlation.binding_keys, trace=trace, files=files), parts))
        if keys.is_empty():
            return taken.chunks
        found = self._map(
            "following ties", partial(correlation.ties_by, keys=keys.unique(), trace=trace, files=files), parts
        )
        move = partial(
            correlation.rehomed, moves=correlation.new_homes(pl.concat(found)), name=f"tied-{checker.name}", files=files
        )
        return [chunk for chunks in self._map("joining traces", move, parts) for chunk in chunks]

    def _map(self, stage: str, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        results = []
        with contextlib.closing(self._engine.map(work, items)) as coming:
            for result in coming:
                results.append(result)
                self._progress(stage, 1, len(items))
        return results
