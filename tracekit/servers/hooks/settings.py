"""Putting the hook into a project's settings, and taking it out."""

import difflib
import json
import re
import shlex
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from tracekit.errors import TracekitError
from tracekit.saving import write_whole
from tracekit.servers.hooks.protocol import AgentProtocol, EventKind

_BOM = "\ufeff"
_MARK = "// Written by `tracekit hook"


def edit_settings(agent: AgentProtocol, command: list[str] | None) -> list[str]:
    """Install the command in place of any earlier one, or with None, uninstall. Returns the lines of the diff."""
    path = Path(agent.settings.file)
    before = _read(path)
    after = _extension(agent, before, command) if agent.settings.template else _settings(agent, before, command)
    if after == before:
        return []
    try:
        if after:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, after)
        else:
            path.unlink()
    except OSError as error:
        raise TracekitError(f"{path}: cannot change it: {error.strerror}; check that you may write there") from None
    return list(difflib.unified_diff(before.splitlines(), after.splitlines(), str(path), str(path), lineterm=""))


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise TracekitError(f"{path}: cannot read it: {error.strerror}; check that it is a file of yours") from None
    except UnicodeDecodeError:
        raise TracekitError(f"{path}: it is not UTF-8, so it was left as it is; save it as UTF-8") from None


def _extension(agent: AgentProtocol, before: str, command: list[str] | None) -> str:
    if before and _MARK not in before:
        raise TracekitError(f"{agent.settings.file}: tracekit did not write this file; give it another name")
    template = Path(__file__).with_name(str(agent.settings.template)).read_text(encoding="utf-8")
    return template.replace('["COMMAND"]', json.dumps(command)) if command else ""


def _settings(agent: AgentProtocol, before: str, command: list[str] | None) -> str:
    layout, settings = agent.settings, _parsed(before, agent.settings.file)
    old = settings.get("hooks", {})
    if not isinstance(old, dict) or not all(isinstance(old.get(name, []), list) for name in agent.events):
        raise _left(layout.file, "`hooks` is not an object with a list for each event", "mend it")
    ours = re.compile(rf"\btracekit(\.exe)?['\"]? hook {agent.name}(?!\S)")
    hooks = dict(old)
    for name in dict.fromkeys([*old, *agent.events]):
        if isinstance(entries := old.get(name, []), list):
            wanted = [_entry(agent, name, command)] if command and name in agent.events else []
            others = _without(entries, ours)
            if [entry for entry in entries if entry not in others] != wanted:
                hooks[name] = others + wanted
                if not hooks[name]:
                    del hooks[name]
    if hooks == old:
        return before
    settings = {key: value for key, value in layout.preamble.items() if key not in settings} | settings
    settings["hooks"] = hooks
    if not hooks:
        del settings["hooks"]
    return "" if settings == layout.preamble and not Path(layout.file).is_symlink() else _written(settings, before)


def _entry(agent: AgentProtocol, event: str, command: list[str]) -> dict[str, object]:
    layout = agent.settings
    fails_closed = agent.events[event] is EventKind.CALL and "--observe" not in command
    # Python itself exits with 1 if tracekit is gone, and that would let the tool run.
    line = shlex.join(command) + " || exit 2" * fails_closed
    hook = {"command": line, **layout.options, **(layout.fail_closed if fails_closed else {})}
    return {"hooks": [hook]} if layout.is_grouped else hook


def _without(entries: list[Any], ours: re.Pattern[str]) -> list[Any]:
    kept = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        if (group := fields.get("hooks")) and isinstance(group, list):
            kept += [fields | {"hooks": rest}] if (rest := _without(group, ours)) else []
        elif not ours.search(str(fields.get("command"))):
            kept.append(entry)
    return kept


def _parsed(text: str, file: str) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]:
            raise _left(file, f"it has the key `{twice[0]}` twice", "remove one")
        return dict(pairs)

    def exact(number: str) -> float:
        if not Decimal(number).is_finite() or Decimal(repr(float(number))) != Decimal(number):
            raise _left(file, f"the number {number} would change", "write it with fewer digits, or in quotes")
        return float(number)

    try:
        text = text.removeprefix(_BOM).rstrip() or "{}"
        found = json.loads(text, object_pairs_hook=unique, parse_float=exact, parse_constant=exact)
    except json.JSONDecodeError as error:
        fix = "mend it, and take out any comments, which would be lost"
        raise _left(f"{file}:{error.lineno}", f"it is not plain JSON ({error.msg})", fix) from None
    except (ValueError, RecursionError):
        raise _left(file, "a value in it is too long or too deep", "mend it") from None
    if not isinstance(found, dict):
        raise _left(file, "it is no JSON object", "mend it")
    return found


def _written(settings: dict[str, Any], before: str) -> str:
    """With the indentation and line ends that the file had."""
    indent = re.search(r"^[ \t]+(?=\")", before, re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return _BOM * before.startswith(_BOM) + (text.replace("\n", "\r\n") if "\r\n" in before else text)


def _left(place: str, cause: str, fix: str) -> TracekitError:
    return TracekitError(f"{place}: {cause}, so it was left as it is; {fix}")
