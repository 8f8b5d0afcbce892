"""The commands that are timed, and how the answer of each is held against the planted truth."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from corpora import HERE, Corpus, milliseconds_in

_READ = "import sys\nwith open(sys.argv[1], 'rb') as file:\n    while file.read(1 << 20): pass"
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Command(NamedTuple):
    label: str
    arguments: tuple[object, ...]
    """For the Python interpreter."""
    status: int = 0
    truth: object = None
    answer: Callable[[Any], object] | None = None
    """What to compare with the truth, from the JSON that the command prints."""
    as_json: tuple[str, ...] = ()
    python: tuple[str, ...] = (sys.executable,)
    times_itself: bool = False
    """Its time is the `seconds` that it prints, and not that of the process."""
    stdin: bytes = b""
    environment: Mapping[str, str] = {}


class Figures(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""


def lint(corpus: Corpus, label: str = "lint") -> Command:
    def answer(printed: Any) -> object:
        return printed["summary"]["runs"], Counter(finding["check"] for finding in printed["findings"])

    findings = +Counter(corpus.findings)
    arguments = ("-m", "tracekit", "lint", corpus.path, "--rules", corpus.rules)
    return Command(label, arguments, int(bool(findings)), (corpus.runs, findings), answer, ("--format", "json"))


def stats(corpus: Corpus) -> Command:
    def answer(printed: Any) -> object:
        return {each["state"]: round(each["total_ms"]) for each in printed["states"] if each["total_ms"]}

    arguments = ("-m", "tracekit", "stats", corpus.path, "--rules", corpus.rules)
    return Command("stats", arguments, 0, corpus.milliseconds, answer, ("--format", "json"))


def scan(corpus: Corpus) -> Command:
    def answer(printed: Any) -> object:
        return printed["summary"]["runs"], printed["findings"]

    return Command("scan", ("-m", "tracekit", "scan", corpus.path), 0, (corpus.runs, []), answer, ("--format", "json"))


def baseline(label: str, kind: str, corpus: Corpus) -> Command:
    def answer(printed: Any) -> object:
        return printed["illegal_transitions"], milliseconds_in(printed)

    truth = corpus.findings["illegal-transition"], corpus.milliseconds
    return Command(label, (HERE / "baselines.py", label.lower(), kind, corpus.path), 0, truth, answer)


def sql_count(kind: str, corpus: Corpus) -> Command:
    """For a corpus of make_export.py, which has one kind of fault."""
    [planted] = corpus.findings.values()
    return Command("DuckDB", (HERE / "baselines.py", "duckdb", kind, corpus.path), 0, planted, itemgetter("faults"))


def guard_call(verdict: str, calls: int) -> Command:
    def answer(printed: Any) -> object:
        return printed["refused"] - printed["planted"]

    return Command(f"after {calls:,}", (HERE / "guard_call.py", verdict, calls), 0, 0, answer, times_itself=True)


def mcp_call(way: str) -> Command:
    arguments = HERE / "mcp_call.py", way
    return Command(
        "the direct call" if way == "direct" else way, arguments, 0, 0, itemgetter("wrong"), times_itself=True
    )


def read_bytes(corpus: Corpus) -> Command:
    return Command("reading the bytes", ("-c", _READ, corpus.path))


def side_by_side(commands: Sequence[Command], repeats: int) -> list[Figures]:
    """Medians. The commands take turns, so that a busy spell of the machine falls on all alike."""
    for command in commands:
        _verify(command)
    rounds = [[_run(command)[0] for command in commands] for _ in range(repeats)]
    return [Figures(*map(statistics.median, zip(*own, strict=True))) for own in zip(*rounds, strict=True)]


def _verify(command: Command) -> None:
    """It also brings the corpus into the page cache."""
    printed = _run(command, *command.as_json)[1]
    if command.answer and (answer := command.answer(json.loads(printed))) != command.truth:
        sys.exit(f"{command.label}: wrong answer\n  planted: {command.truth}\n  found:   {answer}")


def _run(command: Command, *more: str) -> tuple[Figures, bytes]:
    arguments = [*command.python, *map(str, command.arguments), *more]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(command.stdin), given.seek(0)
        began = time.perf_counter()
        process = subprocess.Popen(
            arguments, stdin=given, stdout=out, stderr=errors, env={**os.environ, **command.environment}
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0), errors.seek(0)
        if process.returncode != command.status:
            sys.exit(f"{command.label}: exit status {process.returncode}\n{errors.read().decode(errors='replace')}")
        printed = out.read()
        seconds = json.loads(printed)["seconds"] if command.times_itself else seconds
        return Figures(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _RSS_UNIT / 1e6), printed
