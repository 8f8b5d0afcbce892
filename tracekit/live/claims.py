"""A process's claim on a run of a record. It lasts until no guard of that process has the run, or the process ends.

A claim is a lock on one byte of a hidden file beside the record. The record itself will not do: POSIX drops a
process's locks on a file whenever it closes that file.
"""

import os
import sys
import weakref
from hashlib import blake2b
from threading import RLock

_lock = RLock()
_files = weakref.WeakValueDictionary[tuple[int, str], "_LockFile"]()
_claims = weakref.WeakValueDictionary[tuple[int, str, int], "Claim"]()


class _LockFile:
    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        weakref.finalize(self, os.close, self.descriptor)

    def set(self, byte: int, locked: bool) -> None:
        if sys.platform == "win32":
            import msvcrt

            with _lock:
                os.lseek(self.descriptor, byte, os.SEEK_SET)
                msvcrt.locking(self.descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
        else:
            import fcntl

            fcntl.lockf(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


class Claim:
    def __init__(self, file: _LockFile, byte: int) -> None:
        file.set(byte, locked=True)
        weakref.finalize(self, file.set, byte, False).atexit = False


def claim(record: str, run: str) -> Claim | None:
    """None where there can be no lock, as in a read-only folder. Raises BlockingIOError if another process has it."""
    folder, name = os.path.split(record := os.path.realpath(record))
    key, byte = (os.getpid(), os.path.join(folder, f".{name}.lock")), int.from_bytes(blake2b(run.encode()).digest()[:5])
    if os.path.exists(record) and not os.path.isfile(record):
        return None
    with _lock:
        try:
            file = _files.get(key) or _files.setdefault(key, _LockFile(key[1]))
        except OSError:
            return None
        try:
            return _claims.get((*key, byte)) or _claims.setdefault((*key, byte), Claim(file, byte))
        except (BlockingIOError, PermissionError):
            raise BlockingIOError from None
        except OSError:
            return None
