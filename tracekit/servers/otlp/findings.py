"""What a receiver reports about the runs that it lints."""

from collections.abc import Callable
from typing import NamedTuple

from tracekit.model import Place
from tracekit.render.diagnostic import diagnostic, located
from tracekit.render.style import Style
from tracekit.wording import count, percent

Note = Callable[[list[str]], None]
"""Prints lines for the user that are no findings."""


class ReceivedFinding(NamedTuple):
    place: Place
    severity: str
    check: str
    message: str
    help: str
    rule: str | None
    run: str | None
    step: int | None

    def text(self, style: Style) -> str:
        where = located(self.place, self.run, self.step)
        return diagnostic(style, self.severity, self.check, self.message, where, self.rule, f"help: {self.help}") + "\n"


class LintCounts(NamedTuple):
    runs: int
    runs_with_errors: int
    errors: int
    skipped: int
    """Traces that made no run, or came with no declared state."""

    def text(self, style: Style) -> str:
        bad = f"{self.runs_with_errors:,} with errors ({percent(self.runs_with_errors / self.runs)})"
        return style(f"Checked {count(self.runs, 'run')}: {bad}", "error" if self.errors else "good")
