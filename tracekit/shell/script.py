"""The commands that a shell line runs, and which of them must have succeeded for each to run."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from tracekit.shell import bash, powershell
from tracekit.shell.programs import (
    BASH_LIKE,
    CHANGES_FOLDER,
    POWERSHELL_LIKE,
    PYTHON,
    WRAPPERS,
    WRAPPING_PROGRAMS,
    operand_places,
    program_name,
)
from tracekit.shell.tokens import VARIABLE, Compound, Operator, Simple, Token

_MOST_NESTED = 20


class Command(NamedTuple):
    program: str
    arguments: Sequence[str]
    written: Simple
    folder: str
    """Where the line's `cd` commands have led."""
    after: int
    """The commands that have succeeded if this one runs. Bit N stands for the script's command N."""


class Script(Struct):
    commands: list[Command] = field(default_factory=list)
    succeeded: int = 0
    """The commands that have succeeded if the whole line has, as bits."""
    is_complete: bool = True
    """False if it may run more commands than these."""


def parse(line: str | Sequence[str], is_powershell: bool = False) -> Script:
    """The line is text for a shell, or a program and its arguments."""
    shell = _Shell(script := Script())
    try:
        if isinstance(line, str):
            script.succeeded = shell.line(line, is_powershell or bool(powershell.CMDLET.match(line)), 0)
        else:
            script.succeeded = shell.sequence([Simple(list(line))], 0)
    except RecursionError:
        script.is_complete = False
    return script


def resolved(folder: str, path: str) -> str:
    path = path.replace("\\", "/")
    is_absolute = re.match(f"[/~{VARIABLE}]|[A-Za-z]:", path)
    return posixpath.normpath(path if is_absolute else posixpath.join(folder, path))


def _split(tokens: Sequence[Token], *operators: Operator) -> Iterator[tuple[list[Token], Token | None]]:
    """Each stretch of tokens, with the operator that ends it."""
    part: list[Token] = []
    for token in tokens:
        if token not in operators:
            part.append(token)
        elif part:
            yield part, token
            part = []
    if part:
        yield part, None


def _exits(tokens: Sequence[Token]) -> bool:
    """Whether they end the shell with a failure, as after the `||` of `pytest || exit 1`."""
    last = next((each for each in reversed(tokens) if not isinstance(each, Operator)), None)
    if isinstance(last, Compound):
        return not (last.is_subshell or last.may_be_skipped) and _exits(last.tokens)
    return last is not None and last.words[:1] == ["exit"] and last.words[1:] != ["0"]


class _Shell(Struct):
    """Each method takes the commands known to have succeeded, and returns those known if its own part succeeds too."""

    script: Script
    folder: str = ""
    stops_on_error: bool = False
    pipefail: bool = False
    depth: int = 0

    def line(self, text: str, is_powershell: bool, known: int) -> int:
        return self.sequence((powershell if is_powershell else bash).tokens(text), known)

    def sequence(self, tokens: Sequence[Token], known: int) -> int:
        self.script.is_complete &= Operator.UNREADABLE not in tokens
        result = known
        for chain, end in _split(tokens, Operator.THEN, Operator.BACKGROUND):
            result, certain = self._chain(chain, known)
            if end is Operator.BACKGROUND:
                result = known
            else:
                known = certain
        return result

    def _chain(self, tokens: Sequence[Token], known: int) -> tuple[int, int]:
        """Pipelines joined by `&&` and `||`. It also returns what has succeeded if the shell goes on at all."""
        result, joined_by = known, None
        for pipeline, end in _split(tokens, Operator.AND, Operator.OR):
            if joined_by is not Operator.OR:
                result = self._pipeline(pipeline, result)
            elif _exits(pipeline):
                self._pipeline(pipeline, known)
                known = result
            else:
                result &= self._pipeline(pipeline, known)
            if joined_by is end is None and self.stops_on_error:
                known = result
            joined_by = end
        return result, known

    def _pipeline(self, tokens: Sequence[Token], known: int) -> int:
        result, piped = known, None
        for parts, _ in _split(tokens, Operator.PIPE):
            own = known
            for part in parts:
                if isinstance(part, Simple):
                    own |= self._simple(part if part.stdin or not piped else replace(part, stdin=piped), known)
                    is_echo = part.words[:1] in (["echo"], ["printf"])
                    is_copy = part.words in ([], ["cat"])
                    piped = " ".join(part.words[1:]) if is_echo else (is_copy and part.stdin) or VARIABLE
                elif isinstance(part, Compound):
                    inner = (replace(self) if part.is_subshell else self).sequence(part.tokens, known)
                    own |= known if part.may_be_skipped else inner
                    piped = VARIABLE
            result = own | result if self.pipefail else own
        return known if Operator.NOT in tokens else result

    def _simple(self, written: Simple, known: int) -> int:
        if written.substitutions:
            self.sequence(written.substitutions, known)
        program, arguments = program_name("".join(written.words[:1])), written.words[1:]
        own = 1 << len(self.script.commands)
        self.script.commands.append(Command(program, arguments, written, self.folder, known))
        if VARIABLE in program or self.depth > _MOST_NESTED:
            self.script.is_complete = False
            return known
        if program in CHANGES_FOLDER:
            self.folder = resolved(self.folder, next((each for each in arguments if each[:1] != "-"), "~"))
        elif program == "set":
            self._set(arguments)
        return known | own | self._started_by(program, arguments, written.stdin, known)

    def _set(self, options: Sequence[str]) -> None:
        for option, value in zip(options, [*options[1:], ""], strict=False):
            if re.fullmatch("[-+][a-z]+", option):
                if "e" in option or value == "errexit":
                    self.stops_on_error = option[0] == "-"
                if value == "pipefail":
                    self.pipefail = option[0] == "-"

    def _started_by(self, program: str, arguments: list[str], stdin: str | None, known: int) -> int:
        inner = _Shell(self.script, self.folder, depth=self.depth + 1)
        if program in ("eval", "invoke-expression", "iex"):
            return inner._given(" ".join(arguments) or stdin, program != "eval", known)
        if program in BASH_LIKE:
            places = operand_places(arguments, "-o -O -eo -euo -euxo")
            options = arguments[: places[0]] if places else arguments
            inner._set(options)
            if not places or "-s" in options:
                return inner._given(stdin, False, known)
            if any(re.fullmatch("-[a-z]*c[a-z]*", each) for each in options):
                return inner._given(arguments[places[0]], False, known)
            return inner._simple(Simple(arguments[places[0] :]), known)
        if program in POWERSHELL_LIKE:
            for at, option in enumerate(map(str.lower, arguments)):
                if option in ("-c", "-command", "/c"):
                    return inner._given(" ".join(arguments[at + 1 :]), True, known)
                self.script.is_complete &= option not in ("-e", "-ec", "-enc", "-encodedcommand")
            return inner._given(" ".join(arguments) or stdin, True, known)
        if program == "find":
            for at in (at for at, each in enumerate(arguments) if each in ("-exec", "-execdir", "-ok")):
                end = next((to for to in range(at, len(arguments)) if arguments[to] in (";", "+")), None)
                inner._simple(Simple([each.replace("{}", VARIABLE) for each in arguments[at + 1 : end]]), known)
            return known
        words = _wrapped(program, arguments)
        return inner._simple(Simple(words, stdin=stdin), known) if words else known

    def _given(self, text: str | None, is_powershell: bool, known: int) -> int:
        """A line that was itself a word. A variable in it is read again, as a variable."""
        text = re.sub(f"{VARIABLE}(?![$`])", "$unknown", text or "").replace(VARIABLE, "")
        return self.line(text, is_powershell, known)


def _wrapped(program: str, arguments: list[str]) -> list[str]:
    """The command that a program such as `sudo` runs."""
    if PYTHON.fullmatch(program):
        places = operand_places(arguments, "-W -X")
        return arguments[places[0] :] if places and "-m" in arguments[: places[0]] else []
    if program not in WRAPPING_PROGRAMS or (program == "command" and {"-v", "-V"} & {*arguments[:1]}):
        return []
    for at in [-1, *range(min(len(arguments), 4))]:  # Options may come before the second word: `uv -q run`.
        if wrapper := WRAPPERS.get(program if at < 0 else f"{program} {arguments[at]}"):
            rest = arguments[at + 1 :]
            places = [each for each in operand_places(rest, wrapper.valued) if not re.match(r"\w+=", rest[each])]
            words = rest[places[wrapper.skips] :] if len(places) > wrapper.skips else []
            if program == "xargs" and words:
                return [each.replace("{}", VARIABLE) for each in words] + [VARIABLE]
            return words
    return []
