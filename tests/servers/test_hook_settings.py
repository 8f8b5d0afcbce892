import json
from pathlib import Path

import pytest

from tracekit.servers.hooks.agents import AGENTS

FILE = ".claude/settings.json"
THEIRS = {"type": "command", "command": "format"}
SETTINGS = {"z": "é", "hooks": {"Stop": [{"matcher": "*", "hooks": [THEIRS]}], "Other": []}, "a": [1.5]}


@pytest.fixture
def install(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return lambda agent="claude-code", *more: cli("hook", agent, "--rules", "coding-agent", "--install", *more)


@pytest.mark.parametrize(
    ("agent", "written", "told"),
    [
        ("claude-code", '"onFailure": "block"', "/hooks"),
        ("codex", "|| exit 2", "trust it"),
        ("gemini", '"timeout": 60000', "trust"),
        ("cursor", '"failClosed": true', "trust"),
        ("pi", '"hook", "pi", "--rules", "coding-agent"]', "trust"),
    ],
)
def test_installing_shows_its_change_once_and_can_be_undone(install, cli, agent, written, told):
    path, first = Path(AGENTS[agent].settings.file), install(agent)
    assert written in path.read_text()
    assert written in first.stdout
    assert told in first.stderr
    assert "has this hook already" in install(agent).stdout
    assert written in cli("hook", agent, "--uninstall").stdout
    assert not path.exists()
    assert "has no hook" in cli("hook", agent, "--uninstall").stdout


@pytest.mark.parametrize(("indent", "end", "mark"), [(2, "\n", ""), ("\t", "\r\n", "\ufeff")])
def test_all_else_in_the_file_is_kept(install, cli, folder, indent, end, mark):
    before = (mark + json.dumps(SETTINGS, indent=indent, ensure_ascii=False) + "\n").replace("\n", end)
    folder(FILE, before)
    install()
    install("claude-code", "--observe")
    after = json.loads(Path(FILE).read_bytes())
    assert list(after) == list(SETTINGS)
    assert [group["hooks"][0]["command"].split()[-1] for group in after["hooks"]["Stop"]] == ["format", "--observe"]
    assert "onFailure" not in str(after)
    cli("hook", "claude-code", "--uninstall")
    assert Path(FILE).read_bytes().decode() == before


def test_a_hook_that_shares_a_group_is_taken_out_alone(cli, folder):
    ours = {"type": "command", "command": "tracekit hook claude-code --rules r.yaml"}
    folder(FILE, json.dumps({"hooks": {"Stop": [{"hooks": [ours, THEIRS]}]}}))
    cli("hook", "claude-code", "--uninstall")
    assert json.loads(Path(FILE).read_text()) == {"hooks": {"Stop": [{"hooks": [THEIRS]}]}}


@pytest.mark.parametrize(
    ("agent", "content", "cause"),
    [
        ("gemini", b'{\n// mine\n"a": 1}', "settings.json:2: it is not plain JSON"),
        ("gemini", b'{"a": 1, "a": 2}', "`a` twice"),
        ("gemini", b'{"a": 1e999}', "would change"),
        ("gemini", b"[]", "no JSON object"),
        ("gemini", b'{"hooks": {"BeforeTool": {}}}', "a list for each event"),
        ("gemini", "{}".encode("utf-16"), "save it as UTF-8"),
        ("pi", b"// Mine", "did not write this file"),
    ],
)
def test_a_file_that_would_lose_something_is_left_alone(install, folder, agent, content, cause):
    path, done = Path(folder(AGENTS[agent].settings.file, content)), install(agent)
    assert (done.exit_code, path.read_bytes()) == (2, content)
    assert cause in done.stderr


@pytest.mark.parametrize("options", [["--rules", "bad.yaml"], ["--rules", "coding-agent", "--store", "gone/runs.db"]])
def test_a_hook_that_could_not_work_is_not_installed(install, cli, folder, options):
    folder("bad.yaml", "states: {a: {requirs: b}}")
    assert cli("hook", "claude-code", "--install", *options).exit_code == 2
    assert not Path(FILE).exists()
