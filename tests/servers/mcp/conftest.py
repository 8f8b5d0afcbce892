import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

TRACEKIT = [sys.executable, "-m", "tracekit", "mcp"]
SHOP, SCRIPTED = ([sys.executable, str(Path(__file__).with_name(name))] for name in ("shop.py", "scripted.py"))
RULES = {"states": {"check": {}, "pay": {"requires": "check", "when": "check.result.ok", "once_per": "args.order"}}}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Peer:
    """A `tracekit mcp` process, and a client that can send anything."""

    def __init__(self, arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process, self.id, self.others = subprocess.Popen([*TRACEKIT, *arguments], text=True, **pipes), 0, []

    def url(self):
        return re.search(r"http://\S+", self.process.stderr.readline())[0]

    def write(self, line):
        print(line, file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def send(self, method, **params):
        self.id += 1
        self.write(json.dumps({"jsonrpc": "2.0", "id": self.id, "method": method, "params": params}))

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}))

    def answer(self):
        while "method" in (message := self.read()):
            self.others.append(message["method"])
        return message.get("result", message.get("error"))

    def ask(self, method, **params):
        self.send(method, **params)
        return self.answer()

    def greet(self):
        self.ask("initialize", **HELLO)
        self.notify("initialized")
        return self

    def call(self, name, script=None, **arguments):
        """The text of a tool error, or None."""
        result = self.ask("tools/call", name=name, arguments=arguments, _meta=script or {})
        return result["content"][0]["text"] if result.get("isError") else None


@pytest.fixture
def serve(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), os.pathsep)
    monkeypatch.delenv("TRACEKIT_TOKEN", raising=False)
    folder("rules.json", json.dumps(RULES))
    peers = []

    def start(*arguments):
        peers.append(Peer(arguments))
        return peers[-1]

    yield start
    for peer in peers:
        peer.process.terminate()
    for peer in peers:
        with suppress(BrokenPipeError), peer.process:
            assert "Traceback" not in peer.process.stderr.read()
