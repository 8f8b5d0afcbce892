"""How a call ended, from each agent's own shape. A shell's result is its output as text, as in the agent's log."""

import json
import mmap
import re

from tracekit.servers.hooks.protocol import Payload, ToolOutcome
from tracekit.values import parsed

_CODEX_FAILED = re.compile(r"Exit code: -?[1-9]")
_GEMINI_WRAPPER = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
# Gemini puts its own lines after the output, and a line that the command printed must not match.
_GEMINI_FAILED = re.compile(
    r"^(?:Exit Code: -?[1-9]\d*|Signal: \w+)\s*(?:\Z|^(?:Signal:|Background PIDs:|Process Group PGID:|</untrusted))",
    re.MULTILINE,
)
_GEMINI_OPEN = re.compile(r"Command (?:moved to background|is running in background|was (?:automatically )?cancelled)")
_NO_LOG = "tracekit cannot tell how this command ended, since Codex did not log it; run Codex without --ephemeral"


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
    return any(code not in (None, 0) for code in codes) or fields.get("isError") is True


def of_claude_code(payload: Payload) -> ToolOutcome:
    response = payload.get("tool_response", payload.get("error"))
    fields, args = _mapping(response), _mapping(payload.get("tool_input"))
    in_background = fields.get("backgroundTaskId") or (args.get("run_in_background") is True and "error" not in payload)
    is_open = in_background or fields.get("interrupted") is True or payload.get("is_interrupt") is True
    return ToolOutcome(_content(response), _says_failed(response), is_open=bool(is_open))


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
        return ToolOutcome(is_open=True, warning=_NO_LOG) if code is None else ToolOutcome(response, code != 0)
    if isinstance(response, str):
        return ToolOutcome(response, bool(_CODEX_FAILED.match(response)))
    return ToolOutcome(_content(response), _says_failed(response))


def of_gemini(payload: Payload) -> ToolOutcome:
    response = _mapping(payload.get("tool_response"))
    result, failed = _content(response.get("llmContent")), bool(response.get("error"))
    if isinstance(result, str):
        result = _GEMINI_WRAPPER.sub("", result)
    if payload["tool_name"] != "run_shell_command":
        return ToolOutcome(result, failed)
    in_background = _mapping(payload.get("tool_input")).get("is_background") is True and not failed
    is_open = in_background or bool(_GEMINI_OPEN.match(str(result)))
    return ToolOutcome(result, failed or bool(_GEMINI_FAILED.search(str(result))), is_open=is_open)


def of_cursor(payload: Payload) -> ToolOutcome:
    response = parsed(payload.get("tool_output", payload.get("error_message")))
    result = _mapping(response).get("output", _content(response))
    cause = payload.get("failure_type")
    is_open = cause == "timeout" or payload.get("is_interrupt") is True
    return ToolOutcome(result, _says_failed(response), is_open=is_open, was_denied=cause == "permission_denied")


def of_pi(payload: Payload) -> ToolOutcome:
    response = payload.get("tool_response")
    return ToolOutcome(_content(response), _says_failed(response))
