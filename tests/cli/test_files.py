"""What commands do to the files and streams that they are given."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cases import events
from tracekit.render.lint import FORMATS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links, /dev/full and names of any bytes")


@pytest.fixture(autouse=True)
def _files(folder):
    folder("in/x.csv", "run,state\n1,a\n1,c\n")
    folder("t.jsonl", events("a b c"))
    folder("tracekit.yaml", "extends: base.yaml")
    folder("base.yaml", "transitions: {a: [b], b: [c]}")
    folder("flow.mmd", "stateDiagram-v2\n  a --> b\n")
    folder("known.json", '{"tracekit_baseline": 1, "accepted": []}')
    os.symlink("in/x.csv", "link.svg")
    os.link("in/x.csv", "hard.csv")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def shell(line):
    command = f"{shlex.quote(sys.executable)} -m tracekit {line}"
    return subprocess.run(command, shell=True, capture_output=True, text=True)


@pytest.mark.parametrize(
    "line",
    [
        "convert in/x.csv -o in/x.csv",
        "convert in -o absent/../in/x.csv",
        "convert in/*.csv -o hard.csv",
        "report in -o link.svg",
        "diagram in -o link.svg",
        "diagram --rules flow.mmd -o ./flow.mmd",
        "diff t.jsonl in -o link.svg",
        "lint t.jsonl --format json=t.jsonl",
        "lint t.jsonl --format json=base.yaml",
        "lint t.jsonl --write-baseline tracekit.yaml",
        "lint t.jsonl --baseline known.json --format json=known.json",
        "lint t.jsonl --write-baseline new --format json=./new",
        "run --format json=tracekit.yaml -- true",
        "learn t.jsonl -o t.jsonl",
    ],
)
def test_an_output_overwrites_nothing_that_is_read(cli, line):
    before, done = contents(), cli(*line.split())
    assert (done.exit_code, contents()) == (2, before)
    assert any(words in done.stderr for words in ("would overwrite", "another output", "already here"))


@pytest.mark.parametrize(
    "line",
    ["report in -o in/r.html", "lint in --format junit=in/j.xml --format sarif=in/s.sarif", "diagram in -o in/d.mmd"],
)
def test_an_earlier_output_among_the_traces_is_replaced(cli, line):
    assert cli(*line.split()).exit_code == cli(*line.split()).exit_code != 2


@pytest.mark.parametrize(
    "line",
    [
        "lint in " + " ".join(f"--format {form}=NAME/{form}" for form in FORMATS),
        "lint in --write-baseline NAME/known.json --format json",
        "report in -o NAME/r.html",
        "diagram in -o NAME/d.mmd",
        "convert in -o NAME/t.csv",
    ],
)
def test_rules_and_outputs_may_have_names_that_are_not_utf8(folder, cli, line):
    name = os.fsdecode(b"caf\xe9")
    folder(f"{name}/base.yaml", "transitions: {a: [b], b: [c]}")
    done = cli(*line.replace("NAME", name).split(), "--rules", folder(f"{name}/{name}.yaml", "extends: base.yaml"))
    assert done.exit_code == (1 if "=" in line else 0)
    assert ("caf\\xe9/base.yaml" in done.stdout) == ("=" in line)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("convert - -o in/x.csv < in/x.csv", 2, "would overwrite the input on stdin"),
        ("lint t.jsonl > /dev/full", 2, "No space left"),
        ("convert t.jsonl > /dev/full", 2, "No space left"),
        ("--help > /dev/full", 2, "No space left"),
        ("lint --help > /dev/full", 2, "No space left"),
        ("lint t.jsonl >&-", 2, "stdout: cannot write"),
        ("lint - <&-", 2, "error: "),
        ("learn - <&-", 2, "error: "),
        ("convert t.jsonl 2> /dev/full", 0, ""),
        ("lint absent 2>&-", 2, ""),
    ],
)
def test_a_full_or_closed_stream_is_no_internal_error(line, status, cause):
    done = shell(line)
    assert (done.returncode, cause in done.stderr) == (status, True)
    assert "Error" not in done.stderr
