"""Damaged input gives a result or a TracekitError, and nothing else. Set FUZZ_EXAMPLES for a longer run."""

import gzip
import io
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import tracekit
from tests.support.cases import RECORDINGS, ROOT, SAMPLES, events

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "60"))
SMALL = 20_000
JUNK = [b"", b"\0", b"\xff", b'"', b"\n", b"\r", b",", b"[" * 3000, b"{", b"}", b"null", b"-", b"9" * 30, b"-->", b"*"]
VALUES = [b"null", b"[]", b"{}", b'""', b"-1", b"1e999", b"9" * 25, b"true", b'"x"', b"[null]", b"[[1]]"]


def head(path):
    data = path.read_bytes()
    return data[: data.find(b"\n", SMALL) + 1 or None] if path.suffix == ".jsonl" else data


def files(*folders):
    return sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())


def tables():
    frame, made = pl.DataFrame(events("a b! c")).with_columns(duration=pl.lit("1,5")), []
    for write in (frame.write_csv, frame.write_parquet, frame.write_excel):
        write(content := io.BytesIO())
        made.append(content.getvalue())
    packed = [gzip.compress(made[0], mtime=0), zstandard.compress(made[0])]
    return [*made, *packed, b'ts=1 run=1 state=a msg="x y"\n' * 3, b"state;time\na;25.03.2026 9:00\nb;1 Apr 26 1:00 PM"]


@st.composite
def damaged(draw, samples):
    # Hypothesis prefers small numbers, which would keep the damage at the start.
    random = draw(st.randoms(use_true_random=True))
    data = random.choice(samples)
    for _ in range(random.randint(1, 3)):
        at = random.randint(0, len(data))
        match random.choice(["cut", "replace", "replace", "value", "value", "repeat"]):
            case "cut":
                data = data[:at]
            case "replace":
                data = (
                    data[:at] + random.choice([*JUNK, random.randbytes(1)]) + data[at + random.choice([0, 1, 1, 9]) :]
                )
            case "value" if (colon := data.find(b'":', at)) > 0:
                # The old value moves to another key, so that the JSON stays valid.
                data = data[: colon + 2] + random.choice(VALUES) + b', "was":' + data[colon + 2 :]
            case "repeat":
                data = data[:at] + data[max(at - 200, 0) :]
    return data


TRACES = [head(path) for path in files(RECORDINGS, SAMPLES) if path.suffix not in (".md", ".mmd", ".py", ".mjs")]
RULES = {
    ".yaml": [path.read_bytes() for path in files(ROOT / "rules") if path.suffix == ".yaml"],
    ".json": [(RECORDINGS / name).read_bytes() for name in ("langgraph-graph.json", "xstate-machine.json")],
    ".mmd": [
        (RECORDINGS / "langgraph-graph.mmd").read_bytes(),
        b"stateDiagram-v2\n[*] --> a\nstate f <<fork>>\na --> f: go\nf --> b\nstate b {\n[*] --> c\n}\nb --> [*]\n",
    ],
}


def survive(load, content, suffix):
    with tempfile.TemporaryDirectory() as folder, suppress(tracekit.TracekitError):
        (path := Path(folder, "input" + suffix)).write_bytes(content)
        load(path)


@pytest.mark.parametrize("samples", [TRACES, tables()], ids=["traces", "tables"])
@settings(max_examples=EXAMPLES)
@given(st.data())
def test_traces(samples, data):
    survive(lambda path: tracekit.load(path).steps, data.draw(damaged(samples)), "")


@pytest.mark.parametrize("suffix", RULES)
@settings(max_examples=EXAMPLES)
@given(st.data())
def test_rules(suffix, data):
    survive(tracekit.Rules.load, data.draw(damaged(RULES[suffix])), suffix)
