"""What a guard found, as its users get it."""

from dataclasses import dataclass
from typing import Literal

from tracekit.facts.step import RunStep
from tracekit.wording import listing


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One breach of the rules in a live run. `source` is the state that the step came from."""

    check: str
    severity: Literal["error", "warning"]
    run: str
    step: int | None = None
    source: str | None = None
    state: str | None = None
    message: str
    help: str
    rule: str | None = None
    rule_file: str | None = None
    rule_line: int | None = None
    rule_name: str | None = None

    def __str__(self) -> str:
        return f"{self.severity}[{self.rule_name or self.check}]: {self.message}; {self.help}"


def unwritten(run: str, record: str, error: OSError) -> Finding:
    return Finding(
        check="not-recorded",
        severity="error",
        run=run,
        message=f"Not recorded: cannot write to {record}: {error.strerror}",
        help="create its folder" if isinstance(error, FileNotFoundError) else "make room, or record to another file",
    )


def unsettled(run: str, step: RunStep, severity: Literal["error", "warning"]) -> Finding:
    return Finding(
        check="not-recorded",
        severity=severity,
        run=run,
        step=step.number or None,
        state=step.state or step.name,
        message=f"Not recorded: {step.name} began and never ended, so it may have taken effect",
        help=f"find out how it ended, and call `guard.settle({step.name!r}, succeeded=...)`",
    )


class Refused(Exception):
    """A guard kept a step from running. The text is meant to be handed to the model."""

    def __init__(self, finding: Finding, allowed: list[str], _others: bool = False) -> None:
        super().__init__(finding, allowed, _others)
        self._others = _others
        self.finding = finding
        self.allowed = allowed
        """What `Guard.allowed` gave at the time."""

    def __str__(self) -> str:
        finding = self.finding
        # The rule of a move lists the table's moves, which other rules may have closed.
        rule = f" ({finding.rule})" if finding.rule and not finding.check.startswith(("illegal", "unknown")) else ""
        choices = [listing(self.allowed, most=40)] * bool(self.allowed) + ["any step that has no rule"] * self._others
        instead = f"Allowed now: {', or '.join(choices)}" if choices else "No step is allowed now"
        return f"Refused, and not run. {finding.message}{rule}. {instead}."
