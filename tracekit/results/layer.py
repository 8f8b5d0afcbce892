"""A whole input, as one set of rules sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.steps.levels import Survey


class Part(NamedTuple):
    """Some whole runs. Each run's steps stand together, in order."""

    steps: pl.LazyFrame
    other_moves: pl.LazyFrame
    runs: pl.DataFrame


@dataclass(frozen=True)
class Layer:
    """All its steps may not fit in memory, but those of one part do."""

    rules: Machine
    level: str
    parts: Sequence[Part]
    findings: pl.DataFrame
    step_count: int
    unvisited: Sequence[str]
    """The states that a policy names and that no run visits."""
    unpriced: dict[str, int]
    surveys: Mapping[Kind, Survey]
    diagnostics: ReadDiagnostics
    holds: object = None
    """Whatever must live as long as the parts are read."""

    @cached_property
    def runs(self) -> pl.DataFrame:
        return pl.concat([part.runs for part in self.parts])

    @cached_property
    def steps(self) -> pl.LazyFrame:
        """For queries that stream. Any other goes through `each`."""
        return pl.concat([part.steps for part in self.parts], how="diagonal")

    @cached_property
    def other_moves(self) -> pl.LazyFrame:
        return pl.concat([part.other_moves for part in self.parts], how="diagonal")

    @cached_property
    def visited(self) -> list[str]:
        return self.steps.select(pl.col("state").unique()).collect()["state"].to_list()

    def runs_visiting(self, wanted: Callable[[str], bool]) -> pl.DataFrame:
        visits = self.steps.filter(pl.col("state").is_in(list(filter(wanted, self.visited))))
        return visits.select("run").unique().collect()

    def each(self, query: Callable[[Part], pl.LazyFrame]) -> pl.DataFrame:
        """A query's rows for one part after another."""
        return pl.concat([query(part).collect() for part in self.parts], how="diagonal")
