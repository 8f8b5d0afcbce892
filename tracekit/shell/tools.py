"""Which tools of the coding agents take a shell line, a path or a patch, and under which keys."""

import re
from typing import NamedTuple

from tracekit.shell import cache
from tracekit.shell.script import Script, parse
from tracekit.values import Value, as_text, looks_like_json, parsed, value_at


class Tool(NamedTuple):
    line: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    patch: tuple[str, ...] = ()
    is_powershell: bool = False
    views: bool = False
    """It only reads its path when its `command` is `view`."""
    takes_code: bool = False
    """It runs JavaScript that calls other tools."""


OTHER_TOOL = Tool()
_LINE = ("command", "cmd", "commands", "keystrokes", "action.command", "action.commands")
_PATH = ("file_path", "path", "notebook_path", "absolute_path", "target_file", "filePath")
# Strings and comments, but for templates that hold code.
_NOT_CODE = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\$]|\\.|\$(?!\{))*`|//[^\n]*""", re.DOTALL)
_TOOL_USE = re.compile(r"\btools\b(?:\s*\.\s*(\w+))?")
_TOOLS = {
    name: tool
    for tool, names in {
        Tool(
            line=_LINE
        ): "bash shell shell_command shell_call local_shell local_shell_call exec_command container.exec "
        "bash_command execute_bash terminal run_shell_command run_terminal_cmd",
        Tool(line=_LINE, is_powershell=True): "powershell",
        Tool(line=_LINE, takes_code=True): "exec codemode",
        Tool(reads=_PATH): "read read_file notebookread",
        Tool(reads=("paths", "include")): "read_many_files",
        Tool(changes=_PATH): "edit multiedit notebookedit write delete "
        "write_file edit_file delete_file replace search_replace strreplace",
        Tool(changes=_PATH, views=True): "str_replace_editor str_replace_based_edit_tool file_editor",
        Tool(patch=("input", "patch", "command")): "apply_patch",
    }.items()
    for name in names.split()
}


def tool_named(name: Value) -> Tool:
    return _TOOLS.get(str(name).lower(), OTHER_TOOL)


def bare_code(source: str) -> str:
    return _NOT_CODE.sub("", source)


def tools_used(source: str) -> list[str]:
    """The tools that JavaScript names, once for each mention. A name that is worked out as it runs is empty."""
    return _TOOL_USE.findall(bare_code(source))


def argument(args: Value, keys: tuple[str, ...]) -> Value:
    """The value of the first key that is there. Arguments that are plain text are that value themselves."""
    inside = parsed(args)
    if isinstance(inside, dict):
        return next((found for key in keys if (found := value_at(inside, key.split("."))) is not None), None)
    return None if isinstance(inside, str) and looks_like_json(inside) else inside


def script_of(name: Value, args: Value) -> Script:
    """It is empty for a tool that is no shell. Callers share it, and must not change it."""
    if not (tool := tool_named(name)).line:
        return Script(is_complete=name is not None)
    if (script := cache.SCRIPTS.get(key := (str(name), as_text(args)))) is None:
        cache.keep({key: (script := _script(tool, key[1]))})
    return script


def _script(tool: Tool, args: str | None) -> Script:
    if tool.takes_code and isinstance(code := argument(args, ("code", "input")), str):
        return Script(is_complete=all(name and name not in _TOOLS for name in tools_used(code)))
    line = argument(args, tool.line)
    if isinstance(line, list):
        words = [as_text(each) or "" for each in line]
        are_lines = line in (value_at(args, ["commands"]), value_at(args, ["action", "commands"]))
        return parse("\n".join(words) if are_lines or len(words) == 1 else words, tool.is_powershell)
    return parse(line, tool.is_powershell) if isinstance(line, str) else Script(is_complete=False)
