"""Files are written whole or not at all, so that an interrupted command leaves no half of one."""

import contextlib
import os
import shutil
from pathlib import Path

from tracekit.errors import TracekitError


def write_whole(path: str | os.PathLike[str], data: str | bytes) -> None:
    content = data.encode("utf-8", "backslashreplace") if isinstance(data, str) else data
    target = Path(path)
    try:
        # /dev/stdout may lead to an ordinary file, but the shell holds that open and would miss a new one.
        stream = os.path.abspath(target).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        if stream or (target.exists() and not target.is_file()):
            with target.open("ab") as file:
                file.write(content)
        else:
            _replace(Path(os.path.realpath(target)), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        fix = f"create the folder {target.parent} first" if missing else "name a file that you may write"
        raise TracekitError(f"{path}: cannot write it: {error.strerror}; {fix}") from None


def _replace(target: Path, content: bytes) -> None:
    # Not tempfile, whose files only their owner may read.
    temporary = target.with_name(f".tracekit-{os.urandom(6).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
        temporary.replace(target)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
