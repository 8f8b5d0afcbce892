"""The first pass: read the input once for all the rules, and keep its rows in memory or on a shelf."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from tracekit.execute.ahead import ahead
from tracekit.execute.buckets import Chunk, homes, joined, weight, write_chunk
from tracekit.execute.intake import described, wanted_by
from tracekit.execute.options import Extras
from tracekit.execute.shelf import Shelf
from tracekit.execute.ties import may_be_tied
from tracekit.read.batches import Kind
from tracekit.read.inputs import Inputs
from tracekit.read.ledger import Ledger
from tracekit.rules.machine import Machine
from tracekit.steps.converted import files_named
from tracekit.steps.event_files import Evidence

# The shares of the memory budget for an input that is checked at once, and for a chunk or partition of a larger one.
AT_ONCE, IN_PARTS = 0.6, 0.08


@dataclass
class Taken:
    """What one set of rules has taken in."""

    ledger: Ledger
    held: dict[Kind, list[pl.DataFrame]] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    converted_files: dict[str, None] = field(default_factory=dict)
    may_be_tied: bool = False

    def add(self, other: "Taken") -> None:
        self.ledger.add(other.ledger)
        self.chunks += other.chunks
        self.evidence.add(other.evidence)
        self.converted_files |= other.converted_files
        self.may_be_tied |= other.may_be_tied


@dataclass(frozen=True)
class Gatherer:
    machines: Sequence[Machine]
    extras: Extras
    files: list[str]
    memory: int
    shelf: Callable[[], Shelf]
    """Asked for only when something must go there."""
    spills_all: bool = False

    def __call__(self, inputs: Inputs, progress: Callable[[int], None] | None = None) -> tuple[Ledger, list[Taken]]:
        ledger = Ledger(self.files)
        layers = [Taken(ledger.branch()) for _ in self.machines]
        held, spills = 0, self.spills_all
        for batch in ahead(inputs.read(wanted_by(self.machines, self.extras), ledger, progress)):
            for rules, taken in zip(self.machines, layers, strict=True):
                for kind, rows in described(batch, rules, self.extras, taken.ledger):
                    taken.held.setdefault(kind, []).append(rows)
                    held += weight(rows)
                    if kind == "events":
                        taken.evidence.see(rows)
                    elif kind == "steps":
                        taken.converted_files |= dict.fromkeys(files_named(rows))
            if held > self.memory * (IN_PARTS if spills else AT_ONCE):
                self._spill(layers, inputs.first)
                held, spills = 0, True
        if spills:
            self._spill(layers, inputs.first)
        return ledger, layers

    def _spill(self, layers: list[Taken], share: int) -> None:
        files = pl.Series(self.files, dtype=pl.String)
        for number, (rules, taken) in enumerate(zip(self.machines, layers, strict=True)):
            for kind, frames in taken.held.items():
                for rows in _drained(frames, self.memory * IN_PARTS):
                    taken.may_be_tied |= kind == "spans" and may_be_tied(rows, rules.trace)
                    name = f"rows-{number}-{share}-{len(taken.chunks)}"
                    taken.chunks.append(write_chunk(self.shelf(), name, kind, rows, homes(rows, kind, files)))
            taken.held = {}


def _drained(frames: list[pl.DataFrame], most: float) -> Iterator[pl.DataFrame]:
    """The frames, joined up to about a weight, and let go of as they are given."""
    while frames:
        group = [frames.pop(0)]
        held = weight(group[0])
        while frames and held < most:
            held += weight(frames[0])
            group.append(frames.pop(0))
        if len(rows := joined(group)):
            yield rows
