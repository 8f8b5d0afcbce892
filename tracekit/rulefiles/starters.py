"""The files that a project can start from."""

import os

from tracekit.errors import TracekitError
from tracekit.rulefiles.locate import DEFAULT_FILE, bundled
from tracekit.saving import write_whole
from tracekit.wording import clipped, suggestion


def summaries() -> dict[str, str]:
    """Each bundled file's first comment line."""
    found = {}
    for name, path in bundled().items():
        comments = (line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith("#"))
        found[name] = next(comments, "").lstrip("# ")
    return found


def copy_bundled(name: str) -> None:
    known = bundled()
    if name not in known:
        raise TracekitError(f"there are no bundled rules called `{clipped(name)}`; {suggestion(name, known)}")
    if os.path.lexists(DEFAULT_FILE):
        raise TracekitError(f"{DEFAULT_FILE} is already here; move or delete it first, or add `extends: {name}` to it")
    write_whole(DEFAULT_FILE, known[name].read_bytes())
