"""Counts of what was read, skipped and unreadable."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec import Struct, field

from tracekit.read.items import INCOMPLETE, ExportPage
from tracekit.wording import count


class Unreadable(NamedTuple):
    file: int
    line: int | None
    cause: str


class ReadDiagnostics(Struct):
    files: list[str] = field(default_factory=list)
    """Rows name their file by its position here."""
    formats: Counter[str] = field(default_factory=Counter)
    faults: list[Unreadable] = field(default_factory=list)
    pages: set[tuple[int, ExportPage]] = field(default_factory=set)
    """Each with its file."""
    without_runs: set[int] = field(default_factory=set)
    """The data files that held no record."""
    partial_traces: int = 0
    """Those in which several spans have a parent that is not in the input."""
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)
    refused: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The steps that a guard refused, by their name and the check."""
    dialects: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    keys_without_state: dict[str, None] = field(default_factory=dict)
    spared_messages: bool = False
    """As in `steps.spans.sparing`."""

    def skip(self, number: int, noun: str, why: str) -> None:
        if number:
            self.skipped[noun, why] += number

    def branch(self) -> "ReadDiagnostics":
        """Empty diagnostics for one set of rules, which share this list of files."""
        return ReadDiagnostics(self.files)

    def add(self, other: "ReadDiagnostics") -> None:
        self.formats += other.formats
        self.faults += other.faults
        self.pages |= other.pages
        self.without_runs |= other.without_runs
        self.partial_traces += other.partial_traces
        self.skipped += other.skipped
        self.refused += other.refused
        self.dialects |= other.dialects
        self.spared_messages |= other.spared_messages
        self.notes += [note for note in other.notes if note not in self.notes]
        self.keys_without_state |= other.keys_without_state

    def missing_pages(self) -> list[Unreadable]:
        """One fault for each series that is not whole, at the last page that was given."""
        sizes: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for _, page in self.pages:
            sizes[page.series][page.part] = page.size
        ended = {page.series for _, page in self.pages if page.cause is None}
        missing = {}
        for file, page in sorted(self.pages, key=lambda each: (each[0], each[1].line or 0, each[1].series)):
            # An empty last page does not show the format of its series.
            has_end = page.series in ended or (page.series[0], "") in ended
            if page.cause and not (sum(sizes[page.series].values()) >= page.total if page.total else has_end):
                missing[page.series] = Unreadable(file, page.line, INCOMPLETE + page.cause)
        return list(missing.values())

    def skips(self) -> list[str]:
        skipped = self.skipped + Counter({("step", "that a guard refused"): self.refused.total()})
        return [f"{count(number, noun)} {why}" for (noun, why), number in sorted(skipped.items())]
