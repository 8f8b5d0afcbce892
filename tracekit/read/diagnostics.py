"""Counts of what was read, skipped and unreadable."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.wording import count


class Unreadable(NamedTuple):
    file: int
    line: int | None
    cause: str


@dataclass
class ReadDiagnostics:
    files: list[str] = field(default_factory=list)
    """Rows name their file by its position here."""
    formats: Counter[str] = field(default_factory=Counter)
    faults: list[Unreadable] = field(default_factory=list)
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    refused: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The steps that a guard refused, by their name and the check."""
    dialects: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    keys_without_state: dict[str, None] = field(default_factory=dict)

    def skip(self, number: int, noun: str, why: str) -> None:
        if number:
            self.skipped[noun, why] += number

    def branch(self) -> "ReadDiagnostics":
        """Empty diagnostics for one set of rules, which share this list of files."""
        return ReadDiagnostics(self.files)

    def add(self, other: "ReadDiagnostics") -> None:
        self.formats += other.formats
        self.faults += other.faults
        self.skipped += other.skipped
        self.refused += other.refused
        self.dialects |= other.dialects
        self.notes += [note for note in other.notes if note not in self.notes]
        self.keys_without_state |= other.keys_without_state

    def skips(self) -> list[str]:
        skipped = self.skipped + Counter({("step", "that a guard refused"): self.refused.total()})
        return [f"{count(number, noun)} {why}" for (noun, why), number in sorted(skipped.items())]
