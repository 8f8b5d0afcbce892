"""A command imports only what its input and its rules need."""

import json
import subprocess
import sys

from tests.support.cases import calls

UNUSED = ["jinja2", "tracekit.shell", "tracekit.execute.processes"]
UNUSED += ["tracekit.read.formats.transcripts", "tracekit.read.tables.delimited"]


def test_a_plain_lint_imports_no_other_reader_and_no_shell_parser(tmp_path):
    (trace := tmp_path / "trace.jsonl").write_text("\n".join(map(json.dumps, calls("pull_credit 0-1"))) + "\n")
    command = [sys.executable, "-X", "importtime", "-m", "tracekit", "lint", trace, "--rules", "loan"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 1
    assert "tracekit.read.formats.otlp" in imported
    assert imported.isdisjoint(UNUSED)
