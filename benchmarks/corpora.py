"""The corpora of the benchmark, each made once and kept with its planted truth."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
RUNS = {"events": 100_000, "otlp": 30_000}
RULES = {"events": "agent-loop", "otlp": "loan"}


class Corpus(NamedTuple):
    path: Path
    rules: str
    runs: int
    findings: dict[str, int]
    """How many there are of each check."""
    milliseconds: dict[str, int]
    """The time spent in each state."""


class Corpora:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def traffic(self, kind: str, runs: int | None = None, files: int | None = None) -> Corpus:
        runs = runs or RUNS[kind]
        path = self.folder / (f"{kind}-{runs}-in-{files}" if files else f"{kind}-{runs}.jsonl")
        truth = _made(path, "make_corpus.py", kind, path, "--runs", runs, *(("--files", files) if files else ()))
        findings = {"illegal-transition": truth.get("illegal_transitions", 0)}
        return Corpus(path, RULES[kind], runs, findings, milliseconds_in(truth))

    def shape(self, name: str, size: int, rules: str | Path = HERE / "shapes.yaml") -> Corpus:
        path = self.folder / f"{name}-{size}.jsonl"
        truth = _made(path, "make_shape.py", name, path, size)
        return Corpus(path, str(rules), truth.pop("runs"), truth, {})

    def export(self, case: str, megabytes: int, rules: str | Path = HERE / "readers.yaml") -> tuple[Corpus, int]:
        """With its size in bytes."""
        path = self.folder / f"{case}-{megabytes}"
        truth = _made(path, "make_export.py", case, path, megabytes)
        runs, size = truth.pop("runs"), truth.pop("bytes")
        return Corpus(path, str(rules), runs, truth, {}), size


def milliseconds_in(answer: dict[str, int]) -> dict[str, int]:
    return {key.removeprefix("ms_in_"): total for key, total in answer.items() if key.startswith("ms_in_") and total}


def _made(path: Path, script: str, *arguments: object) -> dict[str, int]:
    # The truth is written last, so a corpus that was cut short is made again.
    truth = path.with_name(path.name + ".truth")
    if not (truth.exists() and path.exists()):
        print(f"making {path}", file=sys.stderr)
        truth.write_bytes(subprocess.check_output([sys.executable, HERE / script, *map(str, arguments)]))
    return json.loads(truth.read_bytes())
