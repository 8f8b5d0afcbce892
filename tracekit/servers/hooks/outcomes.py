"""How a call ended, from each agent's own shape. A shell's result is its output as text, as in the agent's log."""

import json
import mmap
import re

from tracekit.servers.hooks.protocol import Payload, ToolOutcome
from tracekit.values import parsed

# Only the head of an output is read, so that nothing that a command printed can match.
_CODEX_HEAD = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:(?:Process exited with code|Exit code:) (-?\d+)|Process running \D*(\d+))"
)
# Gemini puts these lines after the output.
_GEMINI_FAILED = re.compile(r"^(?:Exit Code: -?[1-9]\d*|Signal: (?!\(none\))\w+)$|\ACommand was .*cancelled", re.M)
_GEMINI_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background\D*(\d*)")


def _mapping(value: object) -> Payload:
    return value if isinstance(value, dict) else {}


def _content(value: object) -> object:
    """The output of a shell, or the text in a list of content blocks. Any other value stays as it is."""
    fields = _mapping(value)
    if streams := [fields[key] for key in ("stdout", "stderr") if isinstance(fields.get(key), str)]:
        return "\n".join(filter(None, streams))
    blocks = fields.get("content", value)
    texts = [_mapping(block).get("text") for block in blocks] if isinstance(blocks, list) else []
    return "\n".join(map(str, texts)) if texts and None not in texts else value


def _says_failed(value: object) -> bool:
    fields = _mapping(value)
    codes = fields.get("exit_code"), fields.get("exitCode"), _mapping(fields.get("metadata")).get("exit_code")
    return any(code not in (None, 0) for code in codes) or True in (fields.get("isError"), fields.get("interrupted"))


def of_claude_code(payload: Payload) -> ToolOutcome:
    response = payload.get("tool_response", payload.get("error"))
    task = _mapping(response).get("backgroundTaskId")
    if task or _mapping(payload.get("tool_input")).get("run_in_background") is True:
        return ToolOutcome(_content(response), task=str(task or ""))
    return ToolOutcome(_content(response), _says_failed(response))


def _logged_exit_code(payload: Payload) -> object:
    """Codex logs a command's end just before it runs the hook, so the search starts from the end of the log."""
    try:
        with (
            open(str(payload["transcript_path"]), "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
        ):
            found = log.rfind(b'"id":' + json.dumps(payload["tool_use_id"]).encode())
            log.seek(log.rfind(b"\n", 0, found) + 1)
            return json.loads(log.readline())["payload"]["item"]["exit_code"] if found >= 0 else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def of_codex(payload: Payload) -> ToolOutcome:
    response = payload.get("tool_response")
    if payload["tool_name"] == "Bash" and isinstance(response, str):
        # The event has only the output. With no exit code, the call is not known to have ended well.
        code = _logged_exit_code(payload)
        return ToolOutcome(response, task="") if code is None else ToolOutcome(response, code != 0)
    if isinstance(response, str) and (head := _CODEX_HEAD.match(response)):
        return ToolOutcome(response, head[1] not in (None, "0"), head[2])
    return ToolOutcome(_content(response), _says_failed(response))


def of_gemini(payload: Payload) -> ToolOutcome:
    response = _mapping(payload.get("tool_response"))
    result, failed = _content(response.get("llmContent")), bool(response.get("error"))
    if payload["tool_name"] != "run_shell_command" or failed:
        return ToolOutcome(result, failed)
    moved = _GEMINI_BACKGROUND.match(str(result))
    if moved or _mapping(payload.get("tool_input")).get("is_background") is True:
        return ToolOutcome(result, task=moved[1] if moved else "")
    return ToolOutcome(result, bool(_GEMINI_FAILED.search(str(result))))


def of_cursor(payload: Payload) -> ToolOutcome:
    response = parsed(payload.get("tool_output", payload.get("error_message")))
    result = _mapping(response).get("output", _content(response))
    return ToolOutcome(result, _says_failed(response), was_denied=payload.get("failure_type") == "permission_denied")


def of_pi(payload: Payload) -> ToolOutcome:
    response = payload.get("tool_response")
    return ToolOutcome(_content(response), _says_failed(response))
