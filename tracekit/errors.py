"""What stops a check before it can give a verdict."""

from tracekit.model import Place


class TracekitError(Exception):
    """Raised when tracekit cannot check, for example because of bad rules, a missing file or no runs.

    The text names the place, the cause and the fix. A breach of the rules is a finding, never an exception.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)

    def __str__(self) -> str:
        return "\n".join(self.args)


class ConditionLimitError(TracekitError):
    """A condition took too much work. `lint` stops with this error, and a guard makes a finding of it."""

    def __init__(self, cause: str, fix: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {cause}; {fix}")
        self.cause, self.fix, self.place = cause, fix, place

    def __reduce__(self) -> tuple[type["ConditionLimitError"], tuple[str, str, Place | None]]:
        return ConditionLimitError, (self.cause, self.fix, self.place)


NO_RULES = "no rules to check against; pass {flag}FILE, or write a tracekit.yaml in this folder"
