"""Events that the real agents sent to a hook, in the versions of package.json. Paths were replaced.

The model wrote a file, ran a command that passed and two that failed, had a tool fail, and ran two commands together.
"""

import json
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).parents[1] / "recordings/hooks"
CODEX_LOG = (RECORDINGS / "codex-transcript.jsonl").read_text()


@pytest.fixture
def trail(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))

    def replay(agent):
        for event in (RECORDINGS / f"{agent}.jsonl").read_text().splitlines():
            done = cli("hook", agent, "--rules", "coding-agent", "--store", "runs.db", stdin=event)
            assert (done.exit_code, done.stderr) == (0, "")
            assert json.loads(done.stdout or "{}").keys() <= {"systemMessage"}
        return cli("show", "runs.db", "--oneline").stdout.split(maxsplit=2)[2].strip()

    return replay


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        # No event comes for an edit that cannot be made.
        ("claude-code", "Write > Bash > Bash! > Bash! > (Bash | Bash)"),
        # A patch that fails has no second event, so it ends with the turn.
        ("codex", "apply_patch > Bash > Bash! > Bash! > (apply_patch! | Bash | Bash)"),
        ("gemini", "write_file > sh > sh! > sh! > read_file! > (sh | sh)".replace("sh", "run_shell_command")),
    ],
)
def test_each_call_ends_as_it_really_did(trail, folder, agent, expected):
    folder("codex-transcript.jsonl", CODEX_LOG)
    assert trail(agent) == expected


@pytest.mark.parametrize(
    "log",
    [
        None,
        "",
        CODEX_LOG.replace("call_", "other_"),
        CODEX_LOG.replace("exit_code", "code"),
        CODEX_LOG.replace("}", ""),
    ],
    ids=["missing", "empty", "other calls", "no exit code", "broken"],
)
def test_a_command_of_codex_is_no_success_unless_its_log_says_so(trail, folder, log):
    if log is not None:
        folder("codex-transcript.jsonl", log)
    assert trail("codex").count("Bash!") == 5
