"""Sessions of a coding agent in a hook's store, and the event of one more call."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from click.testing import CliRunner
from commands import Command

from tracekit.cli import main

_HOOK = ("hook", "claude-code", "--rules", "coding-agent")


def _event(session: str, number: int, name: str) -> str:
    path = {"file_path": f"/shop/part_{number // 4 % 200}.py"}
    calls = [("Read", path), ("Edit", path), ("Bash", {"command": "pytest -q"}), ("Bash", {"command": f"ls {number}"})]
    tool, arguments = calls[number % 4]
    call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call_{number}"}
    result = {"tool_response": {"stdout": os.urandom(1000).hex()}} if name == "PostToolUse" else {}
    return json.dumps({"session_id": session, "cwd": "/shop", "hook_event_name": name, **call, **result})


def hook_call(home: Path, steps: int, worker: bool = True) -> Command:
    """A shell command that is allowed, after this many steps."""
    home.mkdir(exist_ok=True)
    session, environment = os.urandom(8).hex(), {"HOME": str(home), "TRACEKIT_HOOK_WORKER": "on" if worker else "off"}
    for number in range(steps):
        for name in ("PreToolUse", "PostToolUse"):
            done = CliRunner(env=environment).invoke(main, _HOOK, _event(session, number, name))
            assert (done.exit_code, done.output) == (0, ""), done.output
    event, arguments = _event(session, 4 * steps + 3, "PreToolUse").encode(), ("-P", "-m", "tracekit", *_HOOK)
    subprocess.run([sys.executable, *arguments], input=event, env=os.environ | environment, check=True)
    time.sleep(2)  # The first call starts the worker.
    # `session` keeps two rows apart that differ only in their input.
    return Command(f"at step {steps + 1:,}", ("-X", session, *arguments), stdin=event, environment=environment)
