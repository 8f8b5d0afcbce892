"""Time tracekit beside the alternatives, on corpora with planted faults, and print a Markdown table.

Each command's answer is first held against the planted truth. Times are of the whole process, but for the guard's.
The exit status is 1 if an answer is wrong or a row misses what it must reach. All the corpora together take 8 GB.
"""

import argparse
import os
import platform
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

from commands import Figures, side_by_side
from corpora import Corpora
from rows import ROWS, Row

COLUMNS = ("Work", "Time", "CPU", "Memory", "Beside", "Its time", "Its memory", "Ratio", "Must reach", "Aim for", "")
MISSED = "MISSED"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.01 else f"{seconds * 1000:.3f} ms"


def bound(ratio: float | None, megabytes: int | None, seconds: float | None = None) -> str:
    parts = (ratio and f"{ratio:g}", megabytes and f"{megabytes} MB", seconds and duration(seconds))
    return ", ".join(filter(None, parts))


def verdict(row: Row, ratio: float, ours: Figures) -> str:
    def within(most: float | None, most_megabytes: int | None) -> bool:
        return most is not None and ratio <= most and ours.megabytes <= (most_megabytes or ours.megabytes)

    if row.must is None:
        return ""
    if row.must_seconds and ours.seconds > row.must_seconds:
        return MISSED
    if within(row.aim, row.aim_megabytes):
        return "aim met"
    return "met" if within(row.must, row.must_megabytes) else MISSED


def cells(row: Row, ours: Figures, theirs: Figures) -> list[str]:
    ratio, work, beside = ours.seconds / theirs.seconds, row.work, row.beside.label
    if row.sizes:
        speed, its_speed = (size / 1e6 / each.cpu_seconds for size, each in zip(row.sizes, (ours, theirs), strict=True))
        ratio, work, beside = its_speed / speed, f"{work}: {speed:.0f} MB/CPU s", f"{beside}: {its_speed:.0f} MB/CPU s"
    return [
        work,
        duration(ours.seconds),
        f"{ours.cpu_seconds:.2f} s",
        f"{ours.megabytes:.0f} MB",
        beside,
        duration(theirs.seconds),
        f"{theirs.megabytes:.0f} MB",
        f"{ratio:.2f}",
        bound(row.must, row.must_megabytes, row.must_seconds),
        bound(row.aim, row.aim_megabytes),
        verdict(row, ratio, ours),
    ]


def against(rows: list[Row], python: str) -> list[Row]:
    """Each of our commands beside itself, as another installation runs it."""
    ours = {row.ours.arguments: row for row in reversed(rows)}.values()
    return [Row(row.work, row.ours, row.ours._replace(label="the other", python=(python, "-I")), 1.1) for row in ours]


def measured(name: str, corpora: Corpora, other: str | None, repeats: int) -> list[list[str]]:
    rows = against(ROWS[name](corpora), other) if other else ROWS[name](corpora)
    commands = {(command.python, command.arguments): command for row in rows for command in (row.ours, row.beside)}
    figures = dict(zip(commands, side_by_side(list(commands.values()), repeats), strict=True))
    return [cells(row, *(figures[each.python, each.arguments] for each in (row.ours, row.beside))) for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--skip", nargs="+", default=[], metavar="ROW", help="leave these rows out")
    parser.add_argument("--repeats", type=int, default=5, help="take the median of this many runs (default: 5)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the corpora here, and use those that are")
    parser.add_argument("--against", metavar="PYTHON", help="time each row beside the tracekit of this interpreter")
    args = parser.parse_args()
    if unknown := [name for name in [*args.rows, *args.skip] if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}; choose from {', '.join(ROWS)}")
    if args.repeats < 1:
        parser.error("--repeats must be 1 or more")
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"Polars {version('polars')}, DuckDB {version('duckdb')}, median of {args.repeats}\n"
    )
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|", flush=True)
    missed = False
    with nullcontext(args.keep) if args.keep else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name in (name for name in args.rows or ROWS if name not in args.skip):
            # A command inherits the peak memory of the process that starts it, so each row gets a new one.
            with ProcessPoolExecutor(1) as fresh:
                lines = fresh.submit(measured, name, Corpora(Path(folder)), args.against, args.repeats).result()
            for line in lines:
                print("|", " | ".join(line), "|", flush=True)
                missed |= line[-1] == MISSED
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
