"""The files that a step reads or changes. A path that cannot be told is None, and so is a list of nothing else."""

import re
from collections.abc import Iterable, Iterator

from tracekit.shell.commands import last_fitting
from tracekit.shell.programs import CMDLET_VALUED, EDITS_IN_PLACE, FILE_USES, GIT_VALUED, operand_places
from tracekit.shell.python import written_by_python
from tracekit.shell.script import Command, resolved
from tracekit.shell.tokens import VARIABLE
from tracekit.shell.tools import OTHER_TOOL, argument, script_of, tool_named
from tracekit.values import Value, as_text, value_at

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_NO_FILE = re.compile(rf"/dev/(null|zero|u?random|tty|std\w+|fd/\d+)|nul|{VARIABLE}(\$null|[<>]\(.*)|", re.I | re.S)


def reads_args(name: Value) -> bool:
    return tool_named(name) is not OTHER_TOOL


def read_paths(name: Value, args: Value) -> Value:
    return _listed(_paths(name, args, changed=False))


def changed_paths(name: Value, args: Value) -> Value:
    return _listed(_paths(name, args, changed=True))


def changed_after(name: Value, args: Value, *patterns: Value) -> Value:
    """The files that the line changes after the last command that fits. If none fits, all that the step changes."""
    return _listed(_paths(name, args, changed=True, first=last_fitting(script_of(name, args), patterns) + 1))


def _listed(paths: Iterable[str]) -> Value:
    # `$HOME/.env` still names its file, and `$FILE` does not.
    known = (None if VARIABLE in path.rpartition("/")[2] else path.replace(VARIABLE, "") for path in paths)
    listed: list[Value] = [*dict.fromkeys(known)]
    return None if listed == [None] else listed


def _paths(name: Value, args: Value, changed: bool, first: int = 0) -> Iterator[str]:
    tool, script = tool_named(name), script_of(name, args)
    for command in script.commands[first:]:
        reads, changes = _operands(command)
        used = [*changes, *command.written.writes] if changed else [*reads, *command.written.reads]
        yield from (resolved(command.folder, path) for path in used if not _NO_FILE.fullmatch(path))
    if not script.is_complete:
        yield VARIABLE
    if tool.patch and changed:
        yield from (resolved("", path) for path in _patched(as_text(argument(args, tool.patch))))
    is_view = tool.views and value_at(args, ["command"]) == "view"
    reading, changing = (tool.changes, ()) if is_view else (tool.reads, tool.changes)
    if keys := changing if changed else reading:
        given = argument(args, keys)
        yield from (resolved("", as_text(path) or VARIABLE) for path in (given if isinstance(given, list) else [given]))


def _patched(patch: str | None) -> list[str]:
    return _PATCHED.findall(patch or "") or [VARIABLE]


def _operands(command: Command) -> tuple[list[str], list[str]]:
    """The words that name the files that it reads, and those that it changes."""
    program, arguments = command.program, list(command.arguments)
    if program == "apply_patch":
        return [], _patched(arguments[0] if arguments else command.written.stdin)
    if program == "git" and (places := operand_places(arguments, GIT_VALUED)):
        program, arguments = f"git {arguments[places[0]]}", arguments[places[0] + 1 :]
    if program in ("patch", "git apply", "git am") and not {"--check", "--stat", "--dry-run"} & {*arguments}:
        return [], [VARIABLE]
    if program == "find" and "-delete" in arguments:
        return [], [VARIABLE]
    if program in ("git restore", "git checkout") and "--staged" not in arguments:
        paths = arguments[arguments.index("--") + 1 :] if "--" in arguments else arguments * (program == "git restore")
        return [], [paths[at] for at in operand_places(paths, "-s --source")]
    if not (use := FILE_USES.get(program)):
        return [], written_by_python(command)
    if "-" in program:
        arguments = [each.lower() if each.startswith("-") else each for each in arguments]
    valued = CMDLET_VALUED if "-" in program else use.valued
    files = [arguments[at] for at in operand_places(arguments, valued) if arguments[at]]
    if use.script and not {each.partition("=")[0] for each in arguments} & {*use.script.split()}:
        files = files[1:]
    if program in EDITS_IN_PLACE and any(re.match("-[nErpsuzl0-9]*i|--in-place", each) for each in arguments):
        return files, files
    return files[use.reads], files[use.changes]
