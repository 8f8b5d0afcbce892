"""The signals that ask a process to stop."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def handling_stop_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """While this lasts, `handle` is called in the event loop with each signal's number."""
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, a hang-up is meant to change nothing.
    numbers = [each for each in numbers if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.getsignal(each) for each in numbers}
    try:
        for each in numbers:
            try:
                loop.add_signal_handler(each, handle, int(each))
            except NotImplementedError:  # Windows
                signal.signal(each, lambda number, _: loop.call_soon_threadsafe(handle, number))
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
