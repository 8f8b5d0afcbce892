"""How to start each real coding agent, and how its model spells a reply."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from tests.agents import model

ROOT = Path(__file__).parents[2]
MODULES = Path(__file__).parent / "node_modules"
NODE = ROOT / "build/node/bin"
URL = f"http://127.0.0.1:{model.PORT}"
# The namespace for processes ends all that an agent started, also after a time-out.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
DONE = "Done."


def responses_reply(turn, calls):
    items = [
        {"type": "custom_tool_call", "call_id": f"call_{turn}_{i}", "name": name, "input": args}
        if isinstance(args, str)
        else {"type": "function_call", "call_id": f"call_{turn}_{i}", "name": name, "arguments": json.dumps(args)}
        for i, (name, args) in enumerate(calls)
    ] or [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}]
    return [
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {"id": f"resp_{turn}"}},
    ]


def gemini_reply(turn, calls):
    parts = [{"functionCall": {"name": name, "args": args}} for name, args in calls] or [{"text": DONE}]
    return [{"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}]


def messages_reply(turn, calls):
    blocks = [
        (
            {"type": "tool_use", "id": f"toolu_{turn}_{i}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(args)},
        )
        for i, (name, args) in enumerate(calls)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": DONE})]
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    events = [{"type": "message_start", "message": message | {"usage": usage}}]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    return [*events, end, {"type": "message_stop"}]


@dataclass(frozen=True)
class Program:
    agent: str  # As `tracekit hook` names it.
    script: str  # In `node_modules`.
    options: str  # The prompt follows these.
    environment: dict[str, str]
    home: dict[str, str]  # The user's own settings, by path.
    reply: Callable
    conversation: str  # The key of a request that holds the messages.
    shell: Callable  # The call that runs a command.
    write: Callable  # The call that makes a file of one line.


PROGRAMS = {
    "claude-code": Program(
        agent="claude-code",
        script="@anthropic-ai/claude-code/cli-wrapper.cjs",
        options="--allowedTools Bash,Write,Edit --permission-mode dontAsk --print",
        environment={
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        home={},
        reply=messages_reply,
        conversation="messages",
        shell=lambda command: ("Bash", {"command": command}),
        write=lambda path, line: ("Write", {"file_path": path, "content": f"{line}\n"}),
    ),
    "codex": Program(
        agent="codex",
        script=".bin/codex",
        # Codex's own sandbox makes `.git` read-only.
        options="exec --trust --dangerously-bypass-hook-trust --sandbox danger-full-access --model gpt-5.5",
        environment={"SCRIPTED_KEY": "dummy"},
        home={
            ".codex/config.toml": f"""
                model_provider = "scripted"
                model_providers.scripted = {{name = "scripted", base_url = "{URL}/v1", env_key = "SCRIPTED_KEY"}}
                analytics.enabled = false
                features.plugins = false
            """
        },
        reply=responses_reply,
        conversation="input",
        shell=lambda command: ("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30000}),
        write=lambda path, line: ("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"),
    ),
    "gemini": Program(
        agent="gemini",
        script=".bin/gemini",
        options="--model gemini-2.5-flash --approval-mode yolo --prompt",
        environment={"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        home={
            ".gemini/settings.json": json.dumps(
                {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
            )
        },
        reply=gemini_reply,
        conversation="contents",
        shell=lambda command: ("run_shell_command", {"command": command}),
        write=lambda path, line: ("write_file", {"file_path": path, "content": f"{line}\n"}),
    ),
    "pi": Program(
        agent="pi",
        script=".bin/pi",
        options="--approve --offline --model scripted/scripted --print",
        environment={},
        home={
            ".pi/agent/models.json": json.dumps(
                {
                    "providers": {
                        "scripted": {
                            "baseUrl": URL,
                            "api": "anthropic-messages",
                            "apiKey": "dummy",
                            "models": [{"id": "scripted"}],
                        }
                    }
                }
            )
        },
        reply=messages_reply,
        conversation="messages",
        shell=lambda command: ("bash", {"command": command}),
        write=lambda path, line: ("write", {"path": path, "content": f"{line}\n"}),
    ),
}


def in_script(name, args):
    return "exec", f"text(await tools.{name}({json.dumps(args)}))"


# Codex's default model calls its tools from JavaScript.
CODEX = PROGRAMS["codex"]
PROGRAMS["codex-code-mode"] = replace(
    CODEX,
    options=CODEX.options.removesuffix(" --model gpt-5.5"),
    shell=lambda command: in_script(*CODEX.shell(command)),
    write=lambda path, line: in_script(*CODEX.write(path, line)),
)


class Workspace:
    """A git project and a home folder for one agent."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.project, self.home = folder / "project", folder / "home"
        self.project.mkdir()
        for name, text in {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n", **program.home}.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        self.run("git", "init").check_returncode()

    def run(self, *command):
        path = os.pathsep.join([str(NODE), str(Path(sys.executable).parent), "/usr/bin:/bin:/usr/sbin:/sbin"])
        environment = {"HOME": str(self.home), "PATH": path, "PYTHONPATH": str(ROOT), **self.program.environment}
        return subprocess.run(command, cwd=self.project, env=environment, capture_output=True, text=True, timeout=240)

    def play(self, turns):
        """Runs the agent. A turn is a list of calls, and an empty one tries to stop. Returns the model's requests."""
        script, log = self.folder / "script.json", self.folder / "requests.json"
        script.write_text(json.dumps([self.program.reply(*turn) for turn in enumerate(turns)]))
        agent = ["node", MODULES / self.program.script, *self.program.options.split(), "Add the feature."]
        done = self.run(*UNSHARE, sys.executable, model.__file__, script, log, *agent)
        assert done.returncode == 0, done.stdout + done.stderr
        return [request[self.program.conversation] for request in json.loads(log.read_text())]
