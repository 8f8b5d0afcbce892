"""Codex's code mode. The model writes a script, and the log has an item for each call that the script completes."""

import re
from collections import Counter

from tracekit.read.formats.format import Record
from tracekit.read.formats.transcripts.messages import result_of
from tracekit.read.formats.transcripts.transcript import Agent, ToolCall
from tracekit.shell.tools import bare_code, tool_named, tools_used
from tracekit.values import as_text, value_at

_BRANCH = re.compile(r"\b(?:if|switch|catch|for|while|return|exit)\b|&&|\|\||\?(?![.?])")


class Scripts:
    def __init__(self, agent: Agent) -> None:
        self.are_logged = False
        """The log is of the kind that has an item for every command."""
        self._agent = agent
        self._scripts: list[tuple[ToolCall, Counter[str]]] = []
        """Each script, with the kinds of item that its text leads one to expect."""
        self._seen: dict[int, Counter[str]] = {}

    def see(self, call: ToolCall) -> None:
        if call.name == "exec":
            self._scripts.append((call, Counter(filter(None, map(_item_type, tools_used(_source(call)))))))
            self._seen[id(call)] = Counter()

    def add(self, kind: object, item: Record, failed: bool) -> bool:
        """Whether the item is a call of some script."""
        call = _call_of(kind, item)
        if call is None or item.get("source") in ("user_shell", "unified_exec_interaction"):
            return False
        active = [script for script, _ in self._scripts if not script.answered or script.running]
        # A slow command outlives its script, and may end while another one runs.
        owed = [script for script, expected in self._scripts if expected[str(kind)] > self._seen[id(script)][str(kind)]]
        line = str(as_text(value_at(item.get("command"), ["-1"])))
        naming = [script for script in [*reversed(active), *reversed(owed)] if line in _source(script)]
        if (script := next(iter(naming or active[::-1] or owed[::-1]), None)) is None:
            return False
        inner = self._agent.add_inner(script, *call, failed)
        if script.answered and not script.running:
            inner.start = script.answered
        self._seen[id(script)][str(kind)] += 1
        return True

    def settle(self) -> None:
        """A script stays a step unless the log shows all the calls that it must have made."""
        for script, expected in self._scripts:
            seen = self._seen[id(script)]
            if not script.answered and script.inner:  # The log ends while it runs.
                self._agent.answer(script, None)
                script.running = True
            if self.are_logged and script.failed:
                script.replaced = bool(expected or seen)
            elif self.are_logged and _BRANCH.search(bare_code(_source(script))):
                script.replaced = bool(seen)
            else:
                unknown = expected.pop("unknown", 0) and not self.are_logged
                script.replaced = bool(seen) and expected <= seen and not unknown


def _source(script: ToolCall) -> str:
    return as_text(script.args) or ""


def _item_type(tool: str) -> str | None:
    if tool.startswith("mcp__"):
        return "McpToolCall"
    known = tool_named(tool)
    return "CommandExecution" if known.line else "FileChange" if known.patch else None if tool else "unknown"


def _call_of(kind: object, item: Record) -> tuple[str, object, object] | None:
    """The name, arguments and result that a direct call would have."""
    if kind == "CommandExecution":
        words = item["command"]
        is_bash = isinstance(words, list) and len(words) == 3 and words[1] in ("-lc", "-c") and words[0].endswith("sh")
        is_bash = is_bash and not words[0].endswith("pwsh")
        return (
            "exec_command",
            {"cmd": words[2] if is_bash else words},
            item.get("aggregated_output", item.get("stdout")),
        )
    if kind == "FileChange":
        return "apply_patch", _patch(item["changes"]), item.get("stdout")
    if kind in ("McpToolCall", "DynamicToolCall"):
        result = item.get("result")
        return item["tool"], item.get("arguments"), result_of(value_at(result, ["content"])) or result
    return None


def _patch(changes: Record) -> str:
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {str(change.get('type') or 'update').capitalize()} File: {path}")
        lines += [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
        lines += (change.get("unified_diff") or "").splitlines()
        lines += ["+" + line for line in (change.get("content") or "").splitlines() if change.get("type") == "add"]
    return "\n".join([*lines, "*** End Patch"])
