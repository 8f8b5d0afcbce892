"""A command may not write over what it reads, or write two outputs to one file."""

import os
from collections.abc import Iterable

from tracekit.api.overwrites import FilesRead, file_identity
from tracekit.cli.request import CheckRequest
from tracekit.errors import TracekitError


def refuse_overwrites(request: CheckRequest, outputs: Iterable[str | None], baseline: str | None = None) -> None:
    """None stands for stdout."""
    written: dict[object, str] = {}
    for path in filter(None, outputs):
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe loses nothing.
            continue
        key: object = file_identity(path) or os.path.realpath(path)
        if key in written:
            raise TracekitError(f"{path}: another output goes to this file too; give each its own")
        written[key] = path
    if not any(map(file_identity, written.values())):
        return
    from tracekit.read.io.remote import is_remote
    from tracekit.read.io.sources import find_files

    read = FilesRead(request.machines(), find_files(each for each in request.traces if not is_remote(each)), baseline)
    for path in written.values():
        read.refuse_overwrite(path)
