"""An output may not replace what was read to make it, under any name."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from tracekit.errors import TracekitError

if TYPE_CHECKING:
    from tracekit.read.io.sources import File
    from tracekit.rules.machine import Machine


class FilesRead(Struct, frozen=True):
    machines: Sequence["Machine"] = ()
    traces: Sequence["File"] = ()
    baseline: str | os.PathLike[str] | None = None
    folder: str = ""
    """Where relative paths begin. A program may change its working folder before it writes."""

    def refuse_overwrite(self, path: str | os.PathLike[str]) -> None:
        if (key := file_identity(path)) and (what := self._describe(key)):
            raise TracekitError(f"{path}: writing it would overwrite {what}; name another file for the output")

    def _describe(self, key: tuple[int, int]) -> str | None:
        from tracekit.read.io.sources import STDIN

        def is_it(path: str | os.PathLike[str]) -> bool:
            return file_identity(os.path.join(self.folder, path)) == key

        if self.baseline and is_it(self.baseline):
            return f"the baseline {self.baseline}"
        for path, shown in (each for machine in self.machines for each in machine.files):
            if is_it(path):
                return f"the rule file {shown}"
        for file in self.traces:
            if file.path == STDIN:
                with suppress(OSError):
                    if _of_status(os.fstat(sys.stdin.fileno())) == key:
                        return "the input on stdin"
            elif is_it(file.path) and (file.named or self._holds_records(file)):
                return f"the input {file.path}"
        return None

    def _holds_records(self, file: "File") -> bool:
        """Yesterday's report may lie in the folder of traces, and may be replaced."""
        from tracekit.execute.decode import projection_for
        from tracekit.execute.options import OutputNeeds
        from tracekit.read.diagnostics import ReadDiagnostics
        from tracekit.read.inputs import Inputs

        inputs = Inputs([file._replace(path=os.path.join(self.folder, file.path))])
        diagnostics = ReadDiagnostics([file.path])
        batches = inputs.read(projection_for(self.machines, OutputNeeds()), diagnostics)
        return next(batches, None) is not None or bool(diagnostics.faults)


def file_identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        return _of_status(os.stat(os.path.realpath(path)))
    except OSError:
        return None


def _of_status(status: os.stat_result) -> tuple[int, int] | None:
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
