"""Results go to stdout, and all else to stderr. Colour and progress appear on a terminal only."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import TextIO

from tracekit.errors import TracekitError
from tracekit.render.style import Style
from tracekit.wording import escape_ci_commands


def style_for(stream: TextIO) -> Style:
    return Style(stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")


def print_result(text: str, *, commands: bool = False) -> None:
    """With `commands`, the text is meant for a CI runner to obey."""
    with _writing_stdout():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
        print(text if commands else escape_ci_commands(text), flush=True)


def print_bytes(data: bytes) -> None:
    with _writing_stdout():
        rest = memoryview(data)
        while rest:  # Unbuffered, as under `python -u`, a write may take only a part.
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()


@contextmanager
def _writing_stdout() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TracekitError(
            f"stdout: cannot write it: {error.strerror}; free some space, or send it elsewhere"
        ) from None


def _print_aside(*words: str) -> None:
    """A stderr that cannot be written must not change the exit status."""
    with suppress(OSError):
        print(*words, file=sys.stderr)


@contextmanager
def standard_streams() -> Iterator[None]:
    """For the whole process: a closed stream is no None, and one that is full causes no error at exit."""
    # A closed stdin is empty. A closed stdout refuses every write, since a verdict that nobody got is no pass.
    streams = (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w"))
    for name, flags, mode in streams:
        if getattr(sys, name) is None:
            os.set_inheritable(descriptor := os.open(os.devnull, flags), True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))
    try:
        yield
    finally:
        flush_streams()


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(lines: Iterable[str]) -> None:
    style = style_for(sys.stderr)
    for line in lines:
        _print_aside(style("note:", "guide"), escape_ci_commands(style(line)))


def print_error(error: TracekitError) -> None:
    style = style_for(sys.stderr)
    for problem in error.args:
        # Only our own indented lines are line breaks; any other comes from the user's text.
        _print_aside(style("error:", "error"), escape_ci_commands("\n  ".join(map(style, problem.split("\n  ")))))


@contextmanager
def progress_bar(total_bytes: int | None) -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives a function that reports each stage's progress. The bar is shown only on a terminal, for a large input."""
    if not sys.stderr.isatty() or (total_bytes is not None and total_bytes < 32 << 20):
        yield lambda *_: None
        return
    from rich import console, filesize, progress

    columns = ("{task.description}", progress.BarColumn(), "{task.fields[pace]}")
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("reading", total=total_bytes, pace="")
        began = latest = time.perf_counter()

        def advance(stage: str, more: int, total: int | None) -> None:
            nonlocal began, latest
            state = bar.tasks[0]
            if stage != state.description or (state.finished and stage != "reading"):
                bar.reset(task, description=stage, total=total, pace="")
                began = latest  # A stage first reports after some of its work is done.
            done, latest = int(state.completed) + more, time.perf_counter()
            speed = done / max(latest - began, 1e-6)
            if stage == "reading":
                pace = f"{filesize.decimal(done)}, {filesize.decimal(int(speed))}/s"
            else:
                pace = f"part {done:,} of {total:,}, {speed:.1f}/s"
            if total and speed:
                pace += f", {timedelta(seconds=round(max(total - done, 0) / speed))} left"
            bar.update(task, advance=more, pace=pace, refresh=done == more)

        yield advance
