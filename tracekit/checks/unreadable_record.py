"""A record could not be read.

It may have held a step that breaks the rules, so the input cannot pass. The rest of the file is still checked. A
last line is often cut off by a writer that crashed or is still running: export again, or remove the record.

Example:
    {"run_id": "r1", "sta
"""

from tracekit.checks.rule import Breach, Check

CHECK = Check("unreadable-record", [], __doc__)


def breach(cause: str) -> Breach:
    return Breach(CHECK, f"Unreadable record: {cause}", "mend or remove the record; the rest of the file was checked")
