"""The first pass: read the input once for all the rules, and keep its rows in memory or spill them."""

import contextlib
from collections.abc import Callable, Iterator

import polars as pl
from msgspec import Struct, field

from tracekit.execute.buckets import Chunk, concatenated, memory_needed, run_hashes, write_chunk
from tracekit.execute.decode import Decoder, ShareDiagnostics
from tracekit.execute.spill import SpillStore
from tracekit.read.batches import Kind
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.steps.converted import files_named
from tracekit.steps.events.files import FileEvidence
from tracekit.steps.spans.correlation import may_be_correlated

# The fractions of the memory budget for an input that is checked at once, a chunk of a larger one, and a partition.
_IN_MEMORY_FRACTION, _CHUNK_FRACTION, PARTITION_FRACTION = 0.45, 0.16, 0.06


class LoadedRows(Struct):
    """The rows that were read for one set of rules."""

    diagnostics: ReadDiagnostics
    held: dict[Kind, list[pl.DataFrame]] = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    evidence: FileEvidence = field(default_factory=FileEvidence)
    converted_files: set[str] = field(default_factory=set)
    may_be_correlated: bool = False

    def hold(self, kind: Kind, rows: pl.DataFrame) -> None:
        self.held.setdefault(kind, []).append(rows)
        if kind == "events":
            self.evidence.see(rows)
        elif kind == "steps":
            self.converted_files |= files_named(rows)

    def add(self, other: "LoadedRows") -> None:
        self.diagnostics.add(other.diagnostics)
        self.chunks += other.chunks
        self.evidence.add(other.evidence)
        self.converted_files |= other.converted_files
        self.may_be_correlated |= other.may_be_correlated


class RowLoader(Struct, frozen=True):
    decoder: Decoder
    memory: int
    store: Callable[[], SpillStore]
    """Called only when rows must be spilled."""
    spills_all: bool = False
    workers: int = 1
    """The processes that may decode in parallel."""

    def __call__(
        self, inputs: Inputs, progress: Callable[[int], None] | None = None
    ) -> tuple[ReadDiagnostics, list[LoadedRows]]:
        diagnostics = ReadDiagnostics(self.decoder.files)
        layers = [LoadedRows(diagnostics.branch()) for _ in self.decoder.machines]
        held, spills = 0, self.spills_all
        with contextlib.closing(self.decoder.decode(inputs, self.workers, progress, self.memory)) as pieces:
            for piece in pieces:
                if isinstance(piece, ShareDiagnostics):
                    diagnostics.add(piece.shared)
                    for loaded, own in zip(layers, piece.layers, strict=True):
                        loaded.diagnostics.add(own)
                    continue
                layers[piece.layer].hold(piece.kind, piece.rows)
                held += memory_needed(piece.rows)
                if held > self.memory * (_CHUNK_FRACTION if spills else _IN_MEMORY_FRACTION):
                    self._spill(layers, inputs.label)
                    held, spills = 0, True
        if spills:
            self._spill(layers, inputs.label)
        return diagnostics, layers

    def _spill(self, layers: list[LoadedRows], share: str) -> None:
        files, needs = pl.Series(self.decoder.files, dtype=pl.String), self.decoder.needs
        for number, (rules, loaded) in enumerate(zip(self.decoder.machines, layers, strict=True)):
            for kind, frames in loaded.held.items():
                for rows in _pop_groups(frames, self.memory * _CHUNK_FRACTION):
                    loaded.may_be_correlated |= kind == "spans" and may_be_correlated(rows, rules.trace, needs.calls)
                    name = f"rows-{number}-{share}-{len(loaded.chunks)}"
                    loaded.chunks.append(write_chunk(self.store(), name, kind, rows, run_hashes(rows, kind, files)))
            loaded.held = {}


def _pop_groups(frames: list[pl.DataFrame], max_bytes: float) -> Iterator[pl.DataFrame]:
    """Empties the list, and yields its frames concatenated into groups of about `max_bytes`."""
    while frames:
        group, held = [], 0
        while frames and held < max_bytes:
            group.append(frames.pop(0))
            held += memory_needed(group[-1])
        if len(rows := concatenated(group)):
            yield rows
