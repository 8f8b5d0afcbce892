"""Checks on the trace itself, where it cannot be trusted to be whole."""

from tracekit.checks.registry import Breach, check
from tracekit.rules.machine import Machine


@check("broken-chain")
def broken_chain(rules: Machine, was: str, claimed: str) -> Breach:
    """An event's `from` is not where the run was.

    Events were lost, or two runs share an id. What happened in the gap is unknown, so the gap is not judged. Check
    that every move is logged, and that each run has an id of its own.

    Example:
        {"from": "verify", "to": "pay"}
        {"from": "pack", "to": "ship"}
    """
    return Breach(
        f"Broken chain: the run was at {was}, but this event comes from {claimed}",
        "look for lost events, or for two runs that share an id",
    )


@check("unreadable-record")
def unreadable_record(cause: str) -> Breach:
    """A record could not be read.

    It may have held a step that breaks the rules, so the input cannot pass. The rest of the file is still checked. A
    last line is often cut off by a writer that crashed or is still running: export again, or remove the record.

    Example:
        {"run_id": "r1", "sta
    """
    return Breach(f"Unreadable record: {cause}", "mend or remove the record; the rest of the file was checked")
