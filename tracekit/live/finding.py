"""What a guard found, as its users get it."""

from dataclasses import dataclass
from typing import Literal

from tracekit.facts.step import RunStep
from tracekit.wording import listing


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One violation of the rules that a guard found."""

    check: str
    """The name of the check, such as `illegal-transition`."""
    severity: Literal["error", "warning"]
    """Only an error can refuse a step."""
    run: str
    """The run's id."""
    step: int | None = None
    """The step's number in the run."""
    source: str | None = None
    """The state that the run was in before the step."""
    state: str | None = None
    """The step's state."""
    message: str
    """What happened."""
    help: str
    """What to do about it."""
    rule: str | None = None
    """The rule that was broken, in words."""
    rule_file: str | None = None
    """The file that has the rule."""
    rule_line: int | None = None
    """The rule's line in that file."""
    rule_name: str | None = None
    """The rule's name, if it is a named rule."""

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
    """Raised when a guard refuses a step. Hand `str(refused)` to the model, so that it can choose another step."""

    def __init__(self, finding: Finding, allowed: list[str], _others: bool = False) -> None:
        super().__init__(finding, allowed, _others)
        self._others = _others
        self.finding: Finding = finding
        """Why the step was refused."""
        self.allowed: list[str] = allowed
        """What `Guard.allowed` returned at that moment."""

    def __str__(self) -> str:
        finding = self.finding
        # The rule of a move lists the table's moves, which other rules may have closed.
        rule = f" ({finding.rule})" if finding.rule and not finding.check.startswith(("illegal", "unknown")) else ""
        choices = [listing(self.allowed, most=40)] * bool(self.allowed) + ["any step that has no rule"] * self._others
        instead = f"Allowed now: {', or '.join(choices)}" if choices else "No step is allowed now"
        return f"Refused, and not run. {finding.message}{rule}. {instead}."
