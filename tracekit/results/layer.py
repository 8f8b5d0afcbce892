"""A whole input, as one set of rules sees it."""

from collections.abc import Callable, Mapping, Sequence, Set
from functools import cached_property
from typing import NamedTuple

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from tracekit.model import Place
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.rules.machine import Machine
from tracekit.steps.levels import Survey

LABEL = pl.coalesce("rule_name", "check")
"""What a finding is called: the name of its rule, or else of its check."""


def is_called(*names: str) -> pl.Expr:
    """Whether a finding is of one of these checks or named rules."""
    listed = list(map(str, names))
    return pl.col("check").is_in(listed) | LABEL.is_in(listed)


class Part(NamedTuple):
    """Some whole runs. Each run's steps stand together, in order."""

    steps: pl.LazyFrame
    other_moves: pl.LazyFrame
    runs: pl.DataFrame


class Layer(Struct, frozen=True, dict=True):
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
    judged: Mapping[str, int]
    """How many steps each named rule judged."""
    known_paths: Set[str]
    """Paths that some step has."""
    unknown_paths: Mapping[str, Place]
    """The paths that rules name and that no step has."""
    other_entities: Mapping[tuple[str, str], int]
    """As in `batch.entities`."""
    holds: object = None
    """Whatever must live as long as the parts are read."""
    input_end: int | None = None
    """The last time in the whole input, once runs have been left out."""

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

    def only(self, wanted: pl.Expr) -> "Layer":
        """With the runs that fit a condition on the column `run`."""
        parts = [
            Part(steps.filter(wanted), moves.filter(wanted), runs.filter(wanted)) for steps, moves, runs in self.parts
        ]
        parts = [part for part in parts if len(part.runs)]
        return replace(
            self,
            parts=parts,
            findings=self.findings.filter(wanted | pl.col("run").is_null()),
            step_count=sum(part.steps.select(pl.len()).collect().item() for part in parts),
            input_end=self.input_end or self.runs.select(pl.col("end").max()).item(),
        )

    def runs_visiting(self, wanted: Callable[[str], bool]) -> pl.DataFrame:
        visits = self.steps.filter(pl.col("state").is_in(list(filter(wanted, self.visited))))
        return visits.select("run").unique().collect()

    def each(self, query: Callable[[Part], pl.LazyFrame]) -> pl.DataFrame:
        """A query's rows for one part after another."""
        return pl.concat([query(part).collect() for part in self.parts], how="diagonal")
