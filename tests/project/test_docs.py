"""The manual's examples, run page by page in a folder that has the samples.

A block with `title="NAME"` is written to that file. In a `console` block each `$` command is run by the shell, and
must print the lines below it, where `...` stands for anything. A `python` block is executed. Other blocks are not run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cases import PUBLIC, ROOT

PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_READ = ("README.md", "tutorial.md", "CONTRIBUTING.md")
BLOCK = re.compile(r'^(`{3,})(\w*)(?: title="([^"]+)")?\n(.*?)^\1$', re.MULTILINE | re.DOTALL)


def run_console(text):
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        if re.fullmatch(r"cd \S+", command):
            os.chdir(command[3:])
            continue
        done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        parts = re.split(r"\s*\.\.\.\s*", expected.strip())
        assert re.fullmatch(".*".join(map(re.escape, parts)), done.stdout.strip(), re.DOTALL), (
            f"$ {command}\n{done.stdout}"
        )
        assert "Traceback" not in done.stdout


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.slow] * (page.name not in FIRST_READ), id=page.name) for page in PAGES],
)
def test_the_examples_do_what_the_page_says(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for shared in (ROOT / "sample_traces", ROOT / "examples", PUBLIC / "tau-bench"):
        if shared.is_dir():
            (tmp_path / shared.name).symlink_to(shared)
        elif f" {shared.name}/" in text:
            pytest.skip(f"{shared.name} is not here")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    for _, language, title, body in BLOCK.findall(text):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(body, encoding="utf-8")
        elif language == "console":
            run_console(body)
        elif language == "python":
            exec(compile(body, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_clauses_of_the_policy_page_add_up_to_the_file_that_is_run():
    blocks = BLOCK.findall((ROOT / "docs" / "policy.md").read_text(encoding="utf-8"))
    *clauses, whole = (set(body.splitlines()) for _, language, _, body in blocks if language == "yaml")
    assert set().union(*clauses) == whole
