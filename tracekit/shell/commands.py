"""The functions of conditions that ask about a step's commands. None is unknown."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from tracekit.shell.programs import GIT_VALUED, ONE_DASH, operand_places, program_name
from tracekit.shell.script import Command, Script
from tracekit.shell.tokens import VARIABLE
from tracekit.shell.tools import script_of, tool_named
from tracekit.values import Value, as_text, parsed

_SHORT_OPTIONS = re.compile(r"-[A-Za-z]+")


def reads_args(name: Value) -> bool:
    return bool(tool_named(name).line)


def runs(name: Value, args: Value, *patterns: Value) -> bool | None:
    """Whether the line runs a command that fits one of the patterns."""
    found, is_sure = _find(script_of(name, args), patterns)
    return True if found else False if is_sure else None


def runs_after(name: Value, args: Value, later: Value, earlier: Value) -> bool | None:
    """Whether the line runs `later`, and only once `earlier` has succeeded."""
    script = script_of(name, args)
    (laters, is_sure), (earliers, _) = _find(script, [later]), _find(script, [earlier])
    if laters:
        return all(each.after & earliers for at, each in enumerate(script.commands) if laters >> at & 1)
    return False if is_sure else None


def hides_status(name: Value, args: Value, *patterns: Value) -> bool | None:
    """Whether the line runs such a command, and can succeed although that command fails."""
    script = script_of(name, args)
    found, is_sure = _find(script, patterns)
    return True if found & ~script.succeeded else False if is_sure else None


def last_fitting(script: Script, patterns: Iterable[Value]) -> int:
    """The position of the last command that fits one of the patterns, or -1."""
    return _find(script, patterns)[0].bit_length() - 1


def _find(script: Script, patterns: Iterable[Value]) -> tuple[int, bool]:
    """The commands that fit, as bits, and whether it is sure that no others do."""
    found, is_sure = 0, script.is_complete
    texts = _texts(patterns) if script.commands else ()
    is_sure &= None not in texts
    for at, command in enumerate(script.commands):
        for words in _words_for(command.program, texts):
            fits = _fits(command, words) if words else True
            found |= bool(fits) << at
            is_sure &= fits is not None
    return found, is_sure


def _texts(patterns: Iterable[Value]) -> tuple[str | None, ...]:
    texts: list[Any] = []
    for pattern in map(parsed, patterns):
        texts += pattern if isinstance(pattern, list) else [pattern]
    return tuple(texts if {*map(type, texts)} == {str} else map(as_text, texts))


@lru_cache(maxsize=1024)
def _words_for(program: str, patterns: tuple[str | None, ...]) -> list[list[str]]:
    """The other words of each pattern that names this program. Only `*` is special in them."""
    split = (re.sub(r"[\[?]", r"[\g<0>]", pattern or "").split() for pattern in patterns)
    return [words[1:] for words in split if program and words and fnmatchcase(program, program_name(words[0]))]


def _fits(command: Command, words: list[str]) -> bool | None:
    arguments = [each.replace(VARIABLE, "") for each in command.arguments]
    if command.program == "git":
        # `git stash push` and `git log --grep push` are no `git push`, and a message is no option.
        names = [word for word in words if not word.startswith("-")]
        action = next((command.arguments[at] for at in operand_places(arguments, GIT_VALUED)), "")
        if names and not any(fnmatchcase(action, name) for name in names):
            return None if VARIABLE in action else False
        if action == "commit":
            before = ["", *arguments]
            arguments = [each for at, each in enumerate(arguments) if not re.fullmatch("-a?m|--message", before[at])]
    is_cmdlet = re.fullmatch("[a-z]+-[a-z]+", command.program) and not command.written.words[0].islower()
    if is_cmdlet:
        arguments, words = [each.lower() for each in arguments], [each.lower() for each in words]
    arguments += [each.partition("=")[0] for each in arguments if each.startswith("-")]
    joins_options = not is_cmdlet and command.program not in ONE_DASH
    letters = {letter for each in arguments if joins_options and _SHORT_OPTIONS.fullmatch(each) for letter in each}
    return all(
        any(fnmatchcase(each, word) for each in arguments) or (_SHORT_OPTIONS.fullmatch(word) and {*word} <= letters)
        for word in words
    )
