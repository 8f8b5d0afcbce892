"""The pages that are made from the code, and the folder that the site is built from."""

import re
import runpy
import tomllib

import pytest

from tests.support.cases import ROOT
from tests.support.surface import pinned

DOCS = ROOT / "docs"
stage = runpy.run_path(str(ROOT / "scripts" / "stage_site.py"))["stage"]


def test_generated_files_are_fresh(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for name, text in runpy.run_path(str(ROOT / "scripts" / "make_docs.py"))["generated"]().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, f"{name} is stale; run `make docs`"


@pytest.mark.parametrize(
    ("page", "line", "hidden"),
    [
        ("commands.md", r"command \w+ (--[\w-]+)", ["--dearest"]),
        ("keys.md", r"rules [\w.*]*\.(?<!checks\.)(\w+)$", []),
        ("api.md", r"python (?:\w+(?:\.step\(\))?\.)?([a-zA-Z]\w*)(?:\(\))?$", []),
    ],
)
def test_the_reference_has_all_that_is_pinned(page, line, hidden):
    names = {found[1] for each in pinned() if (found := re.match(line, each))}
    words = set(re.findall(r"[\w-]+", (DOCS / page).read_text(encoding="utf-8")))
    assert len(names) > 40
    assert sorted(names - words) == hidden


def test_every_page_is_in_the_index_and_in_the_navigation():
    pages = {page.name for page in DOCS.glob("*.md")} - {"README.md"}
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    indexed = re.findall(r"\]\(([\w-]+\.md)\)", (DOCS / "README.md").read_text(encoding="utf-8"))
    assert re.findall(r"[\w-]+\.md", str(navigation)) == ["README.md", *indexed]
    assert set(indexed) == pages


@pytest.fixture
def staged(tmp_path):
    def staged(text):
        files = {"docs/a.md": text, "code/x.py": "x = [1](y)", "NOTES.md": "[a](docs/a.md)", ".ci/run": "make"}
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content)
        stage(tmp_path, tmp_path / "site")
        return tmp_path / "site"

    return staged


@pytest.mark.parametrize(
    ("written", "target", "shown"),
    [
        ("../code/x.py", "files/code/x.py.md", "py\nx = [1](y)\n"),
        ("../code", "files/code.md", "- `x.py`"),
        ("../NOTES.md#top", "files/NOTES.md#top", "[a](../a.md)"),
        ("../.ci/run", "files/ci/run.md", "make"),
    ],
)
def test_a_file_outside_the_manual_gets_a_page_in_the_site(staged, written, target, shown):
    site = staged(f"[it]({written})")
    assert (site / "a.md").read_text() == f"[it]({target})"
    assert shown in (site / target.partition("#")[0]).read_text()


@pytest.mark.parametrize("text", ["`[x](gone)`", "```\n[x](gone)\n```", "[x](https://example.com/)", "[x](a.md#b)"])
def test_code_and_other_links_stay_as_they_are(staged, text):
    assert (staged(text) / "a.md").read_text() == text


def test_a_bar_in_a_table_loses_its_backslash_only_in_code(staged):
    assert (staged(r"| `a\|b` | c\|d |") / "a.md").read_text() == r"| `a|b` | c\|d |"


@pytest.mark.parametrize("target", ["b.md", "../code/y.py", "../.."])
def test_a_broken_link_stops_the_site(staged, target):
    with pytest.raises(SystemExit, match=f"a.md: the link to {target} leads nowhere"):
        staged(f"[it]({target})")
