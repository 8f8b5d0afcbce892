"""Stopping a command on a signal, so that it removes its temporary files."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Exits normally on SIGTERM and SIGHUP. By default Python stops at once, and leaves its temporary files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # Not under `nohup`.
        numbers.append(signal.SIGHUP)
    before = {each: signal.signal(each, _stop) for each in numbers}
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is _stop:
            before[signal.SIGINT] = signal.default_int_handler
        for each, handler in before.items():
            signal.signal(each, handler)


def restore_interrupt_handler() -> None:
    """Polars takes over Ctrl-C as it is imported, and may print a panic if several threads are using it."""
    handler = signal.getsignal(signal.SIGINT)
    with suppress(ValueError, TypeError):  # In another thread, or under a handler that is not Python's.
        signal.signal(signal.SIGINT, _stop if handler is signal.default_int_handler else handler)


def _stop(number: int, frame: FrameType | None) -> None:
    """Polars calls back into Python, and loses an exception from there or panics. So it is raised after that call."""

    def stop(*_: object) -> NoReturn:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    if (caller := _caller_of_polars(frame)) is None:
        stop()
    sys.settrace(lambda *_: None)  # A frame's own trace function is called only while tracing is on.
    caller.f_trace = stop


def _caller_of_polars(frame: FrameType | None) -> FrameType | None:
    caller = None
    while frame:
        if str(frame.f_globals.get("__name__")).startswith("polars."):
            caller = frame.f_back
        frame = frame.f_back
    return caller
