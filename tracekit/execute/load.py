"""The first pass: read the input once for all the rules, and keep its rows in memory or on a shelf."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from tracekit.execute.buckets import Chunk, homes, joined, weight, write_chunk
from tracekit.execute.decode import Decoder, ShareDiagnostics
from tracekit.execute.options import OutputNeeds
from tracekit.execute.spill import SpillStore
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.rules.machine import Machine
from tracekit.steps.converted import files_named
from tracekit.steps.events.files import FileEvidence
from tracekit.steps.spans.correlation import may_be_correlated

# The shares of the memory budget for an input that is checked at once, a chunk of a larger one, and a partition.
AT_ONCE, IN_CHUNKS, IN_PARTS = 0.45, 0.16, 0.06


@dataclass
class LoadedRows:
    """What one set of rules has taken in."""

    diagnostics: ReadDiagnostics
    held: dict[Kind, list[pl.DataFrame]] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    evidence: FileEvidence = field(default_factory=FileEvidence)
    converted_files: dict[str, None] = field(default_factory=dict)
    may_be_correlated: bool = False

    def hold(self, kind: Kind, rows: pl.DataFrame) -> None:
        self.held.setdefault(kind, []).append(rows)
        if kind == "events":
            self.evidence.see(rows)
        elif kind == "steps":
            self.converted_files |= dict.fromkeys(files_named(rows))

    def add(self, other: "LoadedRows") -> None:
        self.diagnostics.add(other.diagnostics)
        self.chunks += other.chunks
        self.evidence.add(other.evidence)
        self.converted_files |= other.converted_files
        self.may_be_correlated |= other.may_be_correlated


@dataclass(frozen=True)
class RowLoader:
    machines: Sequence[Machine]
    needs: OutputNeeds
    files: list[str]
    memory: int
    store: Callable[[], SpillStore]
    """Asked for only when something must go there."""
    spills_all: bool = False
    workers: int = 1
    """The processes that may decode side by side."""

    def __call__(
        self, inputs: Inputs, progress: Callable[[int], None] | None = None
    ) -> tuple[ReadDiagnostics, list[LoadedRows]]:
        diagnostics = ReadDiagnostics(self.files)
        layers = [LoadedRows(diagnostics.branch()) for _ in self.machines]
        held, spills = 0, self.spills_all
        pieces = Decoder(self.machines, self.needs, self.files).of(inputs, self.workers, progress)
        with contextlib.closing(pieces):
            for piece in pieces:
                if isinstance(piece, ShareDiagnostics):
                    diagnostics.add(piece.shared)
                    for taken, own in zip(layers, piece.layers, strict=True):
                        taken.diagnostics.add(own)
                    continue
                layers[piece.layer].hold(piece.kind, piece.rows)
                if (held := held + weight(piece.rows)) > self.memory * (IN_CHUNKS if spills else AT_ONCE):
                    self._spill(layers, inputs.label)
                    held, spills = 0, True
        if spills:
            self._spill(layers, inputs.label)
        return diagnostics, layers

    def _spill(self, layers: list[LoadedRows], share: str) -> None:
        files = pl.Series(self.files, dtype=pl.String)
        for number, (rules, taken) in enumerate(zip(self.machines, layers, strict=True)):
            for kind, frames in taken.held.items():
                for rows in _drained(frames, self.memory * IN_CHUNKS):
                    taken.may_be_correlated |= kind == "spans" and may_be_correlated(rows, rules.trace)
                    name = f"rows-{number}-{share}-{len(taken.chunks)}"
                    taken.chunks.append(write_chunk(self.store(), name, kind, rows, homes(rows, kind, files)))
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
