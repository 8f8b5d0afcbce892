"""The real coding agents, with `tracekit hook` installed, against a scripted model."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.agents.programs import MODULES, NODE, PROGRAMS, UNSHARE, Workspace

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(not (MODULES.is_dir() and NODE.is_dir()), reason="no agents; run `make agent-tools`"),
]
STOP = []
# It prints nothing, so only its exit status tells whether it passed.
TEST = "python -B -m unittest 2>/dev/null"
TEST_FILE = """
import unittest, app

class Test(unittest.TestCase):
    def test_answer(self):
        self.assertEqual(app.answer, 42)
"""
ANNOUNCE = """
states:
  release: {match: "runs('touch released')", followed_by: announce}
  announce: {match: "runs('touch announced')"}
"""


@pytest.fixture(params=PROGRAMS)
def workspace(request, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("agents run only in a network namespace, and this machine allows none")
    return Workspace(PROGRAMS[request.param], tmp_path)


def tracekit(workspace, *arguments):
    return workspace.run(sys.executable, "-m", "tracekit", *arguments)


def install(workspace, rules, *options):
    done = tracekit(workspace, "hook", workspace.program.agent, "--install", "--rules", rules, *options)
    assert done.returncode == 0, done.stderr


def lint(workspace, rules):
    [store] = workspace.home.glob(".tracekit/*.db")
    done = tracekit(workspace, "lint", store, "--rules", rules, "--format", "json")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def times_seen(words, requests):
    """How often the words stand in the conversation, at each turn."""
    return [json.dumps(request).count(words) for request in requests]


def test_a_commit_is_refused_until_a_test_has_passed(workspace):
    shell, write = workspace.program.shell, workspace.program.write
    (workspace.project / "test_app.py").write_text(TEST_FILE)
    install(workspace, "coding-agent")
    requests = workspace.play(
        [
            [write("app.py", "answer = 41")],
            [shell("git add app.py && git commit -m untested")],
            [shell(TEST), shell("git status")],
            [shell("git add app.py && git commit -m failing")],
            [write("app.py", "answer = 42")],
            [shell(TEST)],
            [write("app.py", "answer = 6 * 7")],
            [shell("git add app.py && git commit -m stale")],
            [write("app.py/inner.py", "")],  # It fails, and not every agent tells the hook so.
            [shell(TEST)],
            [shell("git add app.py && git commit -m tested")],
            STOP,
        ]
    )
    assert workspace.run("git", "log", "--format=%s").stdout == "tested\n"
    assert times_seen("tracekit refused this call", requests) == [0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]
    report = lint(workspace, "coding-agent")
    assert (report["findings"], report["summary"]["passed"], report["summary"]["runs"]) == ([], True, 1)
    assert "skipped 3 steps that a guard refused" in report["summary"]["notes"]


def test_a_stop_is_refused_while_a_follow_up_is_owed(workspace):
    shell = workspace.program.shell
    (workspace.project / "rules.yaml").write_text(ANNOUNCE)
    install(workspace, "rules.yaml")
    requests = workspace.play([[shell("touch released")], STOP, [shell("touch announced")], STOP])
    assert [bool(times) for times in times_seen("do not stop yet", requests)] == [False, False, True, True]
    assert (workspace.project / "announced").exists()
    assert lint(workspace, "rules.yaml")["findings"] == []


def test_a_stop_is_not_refused_for_ever(workspace):
    (workspace.project / "rules.yaml").write_text(ANNOUNCE)
    install(workspace, "rules.yaml")
    requests = workspace.play([[workspace.program.shell("touch released")], *[STOP] * 8])
    assert len(requests) == 5
    assert [finding["check"] for finding in lint(workspace, "rules.yaml")["findings"]] == ["missing-follow-up"]
