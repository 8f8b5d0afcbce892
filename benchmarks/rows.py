"""The rows of the benchmark: what is timed, beside what, and the ratio that it must reach."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from commands import Command, baseline, guard_call, lint, mcp_call, read_bytes, scan, sql_count, stats
from corpora import HERE, RUNS, Corpora


class Row(NamedTuple):
    work: str
    ours: Command
    beside: Command
    must: float | None = None
    aim: float | None = None
    must_megabytes: int | None = None
    aim_megabytes: int | None = None
    must_seconds: float | None = None
    sizes: tuple[int, int] | None = None
    """The bytes that each command reads, if the ratio is of CPU time for a byte."""


def _against_sql(kind: str, must: float, aim: float, corpora: Corpora) -> list[Row]:
    corpus = corpora.traffic(kind)
    work, ours = f"lint, {corpus.runs:,} runs ({kind})", lint(corpus)
    return [
        Row(work, ours, baseline("DuckDB", kind, corpus), must, aim),
        Row(work, ours, read_bytes(corpus)),
        Row(f"stats ({kind})", stats(corpus), ours, 1.25),
    ]


def _sessions(corpora: Corpora) -> list[Row]:
    cases = ("sessions", "varied-sessions", "committing-sessions")
    alike, varied, committing = (corpora.export(case, 314, "coding-agent")[0] for case in cases)
    return [
        Row(f"lint, {alike.runs:,} Claude Code logs", lint(alike), sql_count("sessions", alike), 2, 1),
        Row("the same, each with its own paths and commands", lint(varied), sql_count("sessions", varied)),
        Row("those, each with a commit", lint(committing), sql_count("sessions", committing)),
    ]


def _langgraph(corpora: Corpora) -> list[Row]:
    corpus, _ = corpora.export("langgraph", 330)
    return [Row(f"lint, {corpus.runs:,} LangGraph runs", lint(corpus), sql_count("langgraph", corpus), 0.8, 0.5)]


def _against(label: str, kind: str, corpora: Corpora) -> list[Row]:
    corpus = corpora.traffic(kind)
    return [Row(f"lint, {corpus.runs:,} runs ({kind})", lint(corpus), baseline(label, kind, corpus))]


def _every_check(corpora: Corpora) -> list[Row]:
    bare = corpora.traffic("otlp")
    full = bare._replace(rules=str(HERE / "every_check.yaml"))
    return [Row("lint with every check (otlp)", lint(full), lint(bare, "a bare table"), 3, 2)]


def _scan(corpora: Corpora) -> list[Row]:
    corpus = corpora.traffic("otlp")
    return [Row("scan (otlp)", scan(corpus), lint(corpus, "a bare table"), 2)]


def _repairs(corpora: Corpora) -> list[Row]:
    return [
        _beside_no_repairs("lint with repairs (events)", lint(corpora.traffic("events"))),
        _beside_no_repairs("lint with repairs, every run faulty", lint(corpora.shape("faulty-paths", 20_000))),
    ]


def _beside_no_repairs(work: str, ours: Command) -> Row:
    script = "import runpy, tracekit.results.repairs as r; r._IS_OF_A_TABLE &= False; "
    script += "runpy.run_module('tracekit', run_name='__main__')"
    without = ours._replace(label="no repairs", arguments=("-c", script, *ours.arguments[2:]))
    return Row(work, ours, without, 1.1)


def _small_file(corpora: Corpora) -> list[Row]:
    polars = Command("import polars", ("-c", "import polars"))
    return [Row("lint, one small file", lint(corpora.traffic("otlp", runs=3)), polars, 1.5, 1.2)]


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


def _readers(corpora: Corpora) -> list[Row]:
    from make_export import CASES

    otlp = corpora.traffic("otlp")
    beside, its_size = lint(otlp, "OTLP lines"), otlp.path.stat().st_size
    made = {case: corpora.export(case, 100) for case in CASES}
    return [Row(f"lint, {case}", lint(own), beside, 3, sizes=(size, its_size)) for case, (own, size) in made.items()]


def _policy(corpora: Corpora) -> list[Row]:
    full = corpora.shape("retail", 5000, "tau-retail")
    unmet = {"missing-prerequisite": full.findings["missing-prerequisite"]}
    bare = full._replace(rules=str(HERE / "bare_requires.yaml"), findings=unmet)
    return [Row(f"tau-retail, {full.runs:,} runs", lint(full), lint(bare, "a bare requires"), 2.5)]


def _looking_back(corpora: Corpora) -> list[Row]:
    large, small = (corpora.shape("long-conversation", size, HERE / "looking_back.yaml") for size in (100_000, 10_000))
    return [Row("rules that look back, 100,000 steps", lint(large), lint(small, "a tenth"), 12.5, 10)]


def _long_message(corpora: Corpora) -> list[Row]:
    long, short = (corpora.shape("long-message", size, HERE / "user_text.yaml") for size in (950_000, 100))
    return [Row("one long user message", lint(long), lint(short, "a short one"), 2, must_megabytes=200)]


def _guard_call(verdict: str, _: Corpora) -> list[Row]:
    late, early = guard_call(verdict, 100_000), guard_call(verdict, 10)
    return [Row(f"one {verdict} retail call, {late.label} calls", late, early, 2, must_seconds=0.0002)]


def _mcp(_: Corpora) -> list[Row]:
    ways = {"proxy": "an MCP call through the proxy", "store": "the same, with a store"}
    return [Row(work, mcp_call(way), mcp_call("direct"), 2) for way, work in ways.items()]


def _hook(corpora: Corpora) -> list[Row]:
    from hook_sessions import hook_call

    home, python = corpora.folder / "home", Command("python -c pass", ("-c", "pass"))
    shutil.rmtree(home, ignore_errors=True)
    rows = [Row(f"a hook call {each.label}", each, python, 6, 3) for each in (hook_call(home, n) for n in (0, 4999))]
    alone = hook_call(home, 4999, worker=False)
    return [*rows, Row(f"the same with no worker {alone.label}", alone, python)]


ROWS: dict[str, Callable[[Corpora], list[Row]]] = {
    "events": partial(_against_sql, "events", 1.7, 1.3),
    "otlp": partial(_against_sql, "otlp", 0.8, 0.5),
    "sessions": _sessions,
    "langgraph": _langgraph,
    "events-script": partial(_against, "script", "events"),
    "otlp-script": partial(_against, "script", "otlp"),
    "pm4py": partial(_against, "pm4py", "events"),
    "every-check": _every_check,
    "scan": _scan,
    "repairs": _repairs,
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
    "readers": _readers,
    "policy": _policy,
    "looking-back": _looking_back,
    "long-message": _long_message,
    "hook": _hook,
    "guard-allows": partial(_guard_call, "allowed"),
    "guard-refuses": partial(_guard_call, "refused"),
    "mcp": _mcp,
}
