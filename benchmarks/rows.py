"""The rows of the benchmark: what is timed, beside what, and the ratio that it must reach."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from commands import Command, baseline, lint, read_bytes, stats
from corpora import HERE, RUNS, Corpora


class Row(NamedTuple):
    work: str
    ours: Command
    beside: Command
    must: float | None = None
    aim: float | None = None
    must_megabytes: int | None = None
    aim_megabytes: int | None = None


def _against_sql(kind: str, must: float, aim: float, corpora: Corpora) -> list[Row]:
    corpus = corpora.traffic(kind)
    work, ours = f"lint, {corpus.runs:,} runs ({kind})", lint(corpus)
    return [
        Row(work, ours, baseline("DuckDB", kind, corpus), must, aim),
        Row(work, ours, read_bytes(corpus)),
        Row(f"stats ({kind})", stats(corpus), ours, 1.25),
    ]


def _against(label: str, kind: str, corpora: Corpora) -> list[Row]:
    corpus = corpora.traffic(kind)
    return [Row(f"lint, {corpus.runs:,} runs ({kind})", lint(corpus), baseline(label, kind, corpus))]


def _every_check(corpora: Corpora) -> list[Row]:
    bare = corpora.traffic("otlp")
    full = bare._replace(rules=str(HERE / "every_check.yaml"))
    return [Row("lint with every check (otlp)", lint(full), lint(bare, "a bare table"), 3, 2)]


def _small_file(corpora: Corpora) -> list[Row]:
    polars = Command("import polars", ("-c", "import polars"))
    return [Row("lint, one small file", lint(corpora.traffic("otlp", runs=3)), polars, 2, 1.5)]


def _many_files(corpora: Corpora) -> list[Row]:
    many, one = corpora.traffic("otlp", files=10_000), corpora.traffic("otlp")
    return [Row("lint, 10,000 files (otlp)", lint(many), lint(one, "one file"), 2)]


def _ten_times(kind: str, corpora: Corpora) -> list[Row]:
    large, usual = corpora.traffic(kind, runs=10 * RUNS[kind]), corpora.traffic(kind)
    return [Row(f"lint, {large.runs:,} runs ({kind})", lint(large), lint(usual, "a tenth"), 15, 10, 1000, 500)]


def _shape(name: str, work: str, sizes: tuple[int, int], corpora: Corpora) -> list[Row]:
    """The bound is the growth of n log n between the two sizes."""
    small, large = sizes
    bound = round(large * math.log(large) / (small * math.log(small)), 1)
    smaller = lint(corpora.shape(name, small), f"{small:,}")
    return [Row(work.format(f"{large:,}"), lint(corpora.shape(name, large)), smaller, bound)]


ROWS: dict[str, Callable[[Corpora], list[Row]]] = {
    "events": partial(_against_sql, "events", 2, 1),
    "otlp": partial(_against_sql, "otlp", 1, 0.5),
    "events-script": partial(_against, "script", "events"),
    "otlp-script": partial(_against, "script", "otlp"),
    "pm4py": partial(_against, "pm4py", "events"),
    "every-check": _every_check,
    "small-file": _small_file,
    "many-files": _many_files,
    "events-x10": partial(_ten_times, "events"),
    "otlp-x10": partial(_ten_times, "otlp"),
    "long-run": partial(_shape, "long-run", "one run of {} steps", (100_000, 1_000_000)),
    "short-runs": partial(_shape, "short-runs", "{} runs of one step", (100_000, 1_000_000)),
    # At 10,000 the start of the process is most of the time, so growth shows only beyond it.
    "fan-out": partial(_shape, "fan-out", "a fan-out of {}", (10_000, 100_000)),
    "nested": partial(_shape, "nested", "spans nested {} deep", (10_000, 100_000)),
    "prompts": partial(_shape, "prompts", "{} spans with 100 KB prompts", (400, 4_000)),
}
