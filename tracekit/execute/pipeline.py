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
from tracekit.execute.load import IN_PARTS, Gatherer, Taken
from tracekit.execute.merge import merged
from tracekit.execute.options import Extras, Period, Progress, Resources
from tracekit.execute.partition import Checker
from tracekit.execute.plan import needs_window, plan_for, together
from tracekit.execute.spill import Rented, Shelf
from tracekit.read.diagnostics import Ledger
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
    extras: Extras,
    period: Period = Period(),  # noqa: B008 - both are frozen.
    resources: Resources = Resources(),  # noqa: B008
    progress: Progress = lambda *_: None,
) -> Results:
    rented: list[Rented] = []

    def shelf() -> Shelf:
        rented[:] = rented or [Rented(resources.spill, private=resources.engine == "local")]
        return rented[0].shelf

    try:
        with engine_named(resources.engine) as engine:
            work = _Work(engine, resources, shelf, progress)
            ledger, intakes = work.gather(inputs, Gatherer(machines, extras, inputs.names, resources.memory, shelf))
            named = {name: None for taken in intakes for name in taken.converted_files}
            ledger.files += sorted(named.keys() - ledger.files)
            layers = []
            for number, (rules, taken) in enumerate(zip(machines, intakes, strict=True)):
                checker = Checker(
                    rules, extras, period, ledger.files, taken.evidence.answers(ledger.files), str(number)
                )
                layers.append(replace(work.layer(checker, taken, ledger), holds=rented))
            return Results(layers, ledger)
    except BaseException:
        for each in rented:
            each.remove()
        raise


class _Work:
    def __init__(self, engine: Engine, resources: Resources, shelf: Callable[[], Shelf], progress: Progress) -> None:
        self._engine, self._shelf, self._progress = engine, shelf, progress
        self._is_local = resources.engine == "local"
        # On this machine the workers share one budget, of which two partitions take their usual part.
        self._most = resources.memory * IN_PARTS * (2 / max(engine.workers, 2) if self._is_local else 1)

    def gather(self, inputs: Inputs, gatherer: Gatherer) -> tuple[Ledger, list[Taken]]:
        size = inputs.size
        if not self._is_local:
            gatherer = replace(gatherer, shelf=partial(Shelf, self._shelf().folder), spills_all=True)
        if self._is_local or size is None:
            gatherer = replace(gatherer, workers=min(pl.thread_pool_size(), gatherer.memory // _MEMORY_OF_A_PROCESS))
            return gatherer(inputs, lambda more: self._progress("reading", more, size))
        shares = list(inputs.shares(min(_LARGEST_SHARE, size // (self._engine.workers * 2))))
        ledger = Ledger(gatherer.files)
        intakes = [Taken(ledger.branch()) for _ in gatherer.machines]
        for share, (own, taken) in zip(shares, self._engine.map(gatherer, shares), strict=True):
            self._progress("reading", share.size or 0, size)
            ledger.add(own)
            for whole, part in zip(intakes, taken, strict=True):
                whole.add(part)
        return ledger, intakes

    def layer(self, checker: Checker, taken: Taken, shared: Ledger) -> Layer:
        rules = checker.rules
        parts: Sequence[Rows | Partition]
        if taken.chunks:
            parts = self._partitions(self._with_ties_joined(checker, taken) if taken.may_be_tied else taken.chunks)
        else:
            parts = self._in_memory(taken, rules)
        plan = None
        if len(parts) > 1 and needs_window(rules):
            plan = plan_for(together(self._map("surveying", partial(checker.look), parts)), rules)
        outcomes = self._map("checking", partial(checker.check, plan=plan), parts)
        while True:  # Each round settles the level of machines that are nested one deeper.
            plan = plan_for(seen := together(outcome.seen for outcome in outcomes), rules)
            astray = [at for at, outcome in enumerate(outcomes) if outcome.plan and not outcome.plan.agrees_with(plan)]
            if not astray:
                return merged(outcomes, seen, plan, rules, taken.ledger, shared)
            again = self._map("checking again", partial(checker.check, plan=plan), [parts[at] for at in astray])
            for at, outcome in zip(astray, again, strict=True):
                outcomes[at] = outcome

    def _in_memory(self, taken: Taken, rules: Machine) -> list[Rows]:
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
        return list(partitions(self._shelf(), chunks, self._most, self._engine.workers))

    def _with_ties_joined(self, checker: Checker, taken: Taken) -> list[Chunk]:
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
