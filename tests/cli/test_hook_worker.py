"""A hook answers the same through its worker, without it, and after the worker is gone."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

import tracekit
from tests.support.cases import trail

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there is no worker on Windows")


def test_the_worker_answers_as_the_command_does(tmp_path):
    home = tmp_path / ("long" * 30)  # Longer than a socket's path may be.
    home.mkdir()
    (rules := tmp_path / "rules.yaml").write_text("states: {Bash: {max_visits: 0}}")

    def hook(tool, **environment):
        event = {
            "session_id": "s",
            "hook_event_name": "PreToolUse",
            "tool_name": tool,
            "tool_input": {},
            "tool_use_id": "1",
        }
        command = [
            "-X",
            "importtime",
            "-m",
            "tracekit",
            "hook",
            "claude-code",
            "--rules",
            "rules.yaml",
            "--store",
            "s.db",
        ]
        environment = {**os.environ, "HOME": str(home), **environment}
        done = subprocess.run(
            [sys.executable, *command],
            input=json.dumps(event),
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, "here" if " click" in done.stderr else "worker"

    alone = hook("Bash", TRACEKIT_HOOK_WORKER="off")
    assert ("deny" in alone[1], alone[2], list(home.iterdir())) == (True, "here", [])
    try:
        deadline = time.monotonic() + 60
        while (answer := hook("Bash", TRACEKIT_HOOK_WORKER="on"))[2] == "here" and time.monotonic() < deadline:
            assert answer == alone
        assert answer == (*alone[:2], "worker")
        rules.write_text("states: {Bash: {max_visits: 1}}")
        assert hook("Bash", TRACEKIT_HOOK_WORKER="on") == (0, "", "worker")
        rules.write_text("states: [")
        assert hook("Read", TRACEKIT_HOOK_WORKER="on")[::2] == (2, "worker")
    finally:
        shutil.rmtree(home / ".tracekit")  # The worker ends when its socket is gone.
    assert trail(tracekit.load(tmp_path / "s.db")) == "Bash"
