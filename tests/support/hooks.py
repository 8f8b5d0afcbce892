"""Each agent's events, as its hooks get them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Shapes(NamedTuple):
    call: str
    result: str
    prompt: str
    stop: str
    shell: str
    edit: tuple[str, dict]
    ending: Callable[[str, int, str], dict]
    """The keys of the event after a command, from its output, exit code and id."""


def _claude_code(output, code, call_id):
    if code:
        return {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {code}\n{output}"}
    return {"tool_response": {"stdout": output, "stderr": "", "interrupted": False}}


def _codex(output, code, call_id):
    item = {"type": "CommandExecution", "id": call_id, "exit_code": code}
    log = Path.home() / "rollout.jsonl"
    log.write_text(json.dumps({"type": "event_msg", "payload": {"item": item}}, separators=(",", ":")) + "\n")
    return {"tool_response": output, "transcript_path": str(log)}


def _gemini(output, code, call_id):
    status = f"Exit Code: {code}\n" if code else ""
    text = f"<untrusted_context>\nOutput: {output}\n{status}Process Group PGID: 45\n</untrusted_context>"
    return {"tool_response": {"llmContent": text, "returnDisplay": output}}


def _cursor(output, code, call_id):
    return {"tool_output": json.dumps({"exitCode": code, "stdout": output})}


def _pi(output, code, call_id):
    return {"tool_response": {"content": [{"type": "text", "text": output}], "isError": bool(code)}}


_USUAL = "PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "Bash"
_FILE, _PATCH = {"file_path": "/p/app.py"}, {"command": "*** Begin Patch\n*** Update File: app.py\n*** End Patch"}
SHAPES = {
    "claude-code": Shapes(*_USUAL, ("Write", _FILE), _claude_code),
    "codex": Shapes(*_USUAL, ("apply_patch", _PATCH), _codex),
    "gemini": Shapes(
        "BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "run_shell_command", ("replace", _FILE), _gemini
    ),
    "cursor": Shapes("preToolUse", "postToolUse", "beforeSubmitPrompt", "stop", "Shell", ("Write", _FILE), _cursor),
    "pi": Shapes("tool_call", "tool_result", "input", "agent_before_settle", "bash", ("write", {"path": "a.py"}), _pi),
}


class Session:
    """A session of one agent. Each method sends an event and returns the reply, which is empty for no decision."""

    def __init__(self, cli, agent, rules="coding-agent", *options):
        self.cli, self.agent, self.shapes, self.rules, self.options = cli, agent, SHAPES[agent], rules, options
        self.calls = 0

    def run(self, name, **keys):
        session = "conversation_id" if self.agent == "cursor" else "session_id"
        payload = json.dumps({session: "s1", "hook_event_name": name, **keys})
        return self.cli("hook", self.agent, "--rules", self.rules, *self.options, stdin=payload)

    def send(self, name, **keys):
        done = self.run(name, **keys)
        assert (done.exit_code, done.stderr) == (0, ""), done.stderr
        return json.loads(done.stdout or "{}")

    def keys(self, tool, args=None):
        self.calls += 1
        call_id = {} if self.agent == "gemini" else {"tool_use_id": f"c{self.calls}"}
        return {"tool_name": tool, "tool_input": args or {}, **call_id}

    def begin(self, keys):
        return self.send(self.shapes.call, **keys)

    def end(self, keys, output="", code=0):
        return self.send(self.shapes.result, **keys, **self.shapes.ending(output, code, keys.get("tool_use_id")))

    def call(self, tool, args=None, output="", code=0):
        keys = self.keys(tool, args)
        return self.begin(keys) or self.end(keys, output, code)

    def shell(self, line, output="", code=0):
        return self.call(self.shapes.shell, {"command": line}, output, code)

    def say(self, text, **keys):
        return self.send(self.shapes.prompt, prompt=text, **keys)

    def stop(self, **keys):
        return self.send(self.shapes.stop, **keys)
