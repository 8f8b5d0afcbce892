"""The input is not all that was recorded.

A reply of a tracing server says that it is partial, that an error cut it short, or that it has more pages than were
given. Or a file in a folder looks like a trace, in a shape that tracekit does not read. What is missing may hold a
step that breaks the rules, so the input cannot pass. The rest is still checked.

Example:
    {"data": [...], "meta": {"page": 1, "totalPages": 3}}
"""

from tracekit.checks.rule import Breach, Check

CHECK = Check("incomplete-input", [], __doc__)
UNREAD = "this file looks like a trace, in a shape that tracekit does not read"


def breach(cause: str) -> Breach:
    fix = "export it again in full, and give all of its pages together; the rest was checked"
    if cause == UNREAD:
        fix = "export it as OTLP, name its state with --fields state=NAME, or move it out of the folder"
    return Breach(CHECK, f"Incomplete input: {cause}", fix)
