"""A decoding process. It reads requests from `processes` on its standard input, and ends when that is closed."""

import gc
import os
import pickle
import sys
from functools import lru_cache

DONE, FAILED = b"tracekit-done", b"tracekit-failed"
_USUALLY_NEEDED = ("tracekit.execute.decode", "tracekit.read.formats.transcripts", "tracekit.shell.paths", "regex")


def main() -> None:
    gc.set_threshold(1_000_000)  # Decoding makes many objects, and few cycles.
    from tracekit.execute.transfer import save_result

    load = lru_cache(1)(pickle.loads)
    for name in _USUALLY_NEEDED:  # The first request comes later, when the caller has loaded its rules.
        __import__(name)
    while True:
        work, item, folder = pickle.load(sys.stdin.buffer)
        try:
            save_result(load(work), item, folder)
            answer = DONE
        except Exception:  # The caller does this item again, and reports the error.
            answer = FAILED
        os.write(1, b" %b\n" % answer)


if __name__ == "__main__":
    main()
