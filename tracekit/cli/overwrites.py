"""A command may not write over what it reads, under any name."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from tracekit.cli.request import CheckRequest
from tracekit.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.read.io.sources import File


def refuse_overwrites(request: CheckRequest, outputs: Iterable[str | None], baseline: str | None = None) -> None:
    """None stands for stdout."""
    written: dict[object, str] = {}
    for path in filter(None, outputs):
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe loses nothing.
            continue
        key: object = _identity(path) or os.path.realpath(path)
        if key in written:
            raise TracekitError(f"{path}: another output goes to this file too; give each its own")
        written[key] = path
    if not any(map(_identity, written.values())):
        return
    from tracekit.read.io.remote import is_remote
    from tracekit.read.io.sources import STDIN, find_files
    from tracekit.rulefiles.load import files_read

    def refuse(key: object, what: str) -> None:
        if key in written:
            raise TracekitError(f"{written[key]}: writing it would overwrite {what}; name another file for the output")

    if baseline:
        refuse(_identity(baseline), f"the baseline {baseline}")
    for rule_file in files_read(request.rules):
        refuse(_identity(rule_file.path), f"the rule file {rule_file.shown}")
    for file in find_files(each for each in request.traces if not is_remote(each)):
        if file.path == STDIN:
            with suppress(OSError):
                refuse(_of_status(os.fstat(sys.stdin.fileno())), "the input on stdin")
        elif (key := _identity(file.path)) in written and (file.named or _holds_records(file, request)):
            refuse(key, f"the input {file.path}")


def _identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        return _of_status(os.stat(os.path.realpath(path)))
    except OSError:
        return None


def _of_status(status: os.stat_result) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _holds_records(file: "File", request: CheckRequest) -> bool:
    """Yesterday's report may lie in the folder of traces, and may be replaced."""
    from tracekit.execute.decode import projection_for
    from tracekit.execute.options import OutputNeeds
    from tracekit.read.diagnostics import ReadDiagnostics
    from tracekit.read.inputs import Inputs

    diagnostics = ReadDiagnostics([file.path])
    batches = Inputs([file]).read(projection_for(request.machines(), OutputNeeds()), diagnostics)
    return next(batches, None) is not None or bool(diagnostics.faults)
