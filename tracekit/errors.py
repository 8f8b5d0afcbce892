"""What stops a check before it can give a verdict."""


class TracekitError(Exception):
    """tracekit could not check: bad rules, a missing file, or no run to read.

    The text names the place, the cause and the fix. A breach of the rules is a finding, never an exception.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)

    def __str__(self) -> str:
        return "\n".join(self.args)


NO_RULES = "no rules to check against; pass {flag}FILE, or write a tracekit.yaml in this folder"
