"""Time `tracekit lint` beside hand-written SQL, on corpora with planted faults."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
CORPORA = {"events": (100_000, "agent-loop"), "otlp": (30_000, "loan")}


def timed(*command: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
    return time.perf_counter() - began, done.stdout


with tempfile.TemporaryDirectory() as folder:
    for kind, (runs, rules) in CORPORA.items():
        corpus = Path(folder, f"{kind}.jsonl")
        truth = json.loads(timed(HERE / "make_corpus.py", kind, corpus, "--runs", runs)[1])
        lint = ("-m", "tracekit", "lint", corpus, "--rules", rules)
        assert len(json.loads(timed(*lint, "--format", "json")[1])["findings"]) == truth["illegal_transitions"]
        pairs = [(timed(*lint)[0], timed(HERE / "baselines.py", "duckdb", kind, corpus)[0]) for _ in range(5)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"{kind}: tracekit {ours:.2f} s, DuckDB {theirs:.2f} s, ratio {ours / theirs:.2f}")
