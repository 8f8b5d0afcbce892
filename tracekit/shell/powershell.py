"""The plain commands of a PowerShell line, as tokens. Its expressions are passed over, but not the commands in them."""

import re

from tracekit.shell.tokens import VARIABLE, Compound, Operator, Simple, Token

CMDLET = re.compile(r"\s*[A-Z][a-z]+-[A-Z][A-Za-z]+(?!\S)")
_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"`]|`.|"")*+\""""
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\n]+|`\r?\n|\#[^\n]*|<\#.*?\#>|[\d*]>&\d)
    |@(?P<quote>['"])\r?\n(?P<here>.*?)\r?\n(?P=quote)@
    |(?P<operator>&&|\|\||[;|&\n])
    |(?P<redirect>[\d*]?>>?)
    |(?P<open>[$@]?\(|@?\{{)|(?P<close>[)}}])
    |(?P<assignment>\$[\w:]+[ \t]*[+-]?=)
    |(?P<word>(?:{_QUOTED}|`.|\$\{{[^}}]*\}}|[^\s'"`;|&(){{}}>])++)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_OPERATORS = {"&&": Operator.AND, "||": Operator.OR, "|": Operator.PIPE}


def tokens(line: str) -> list[Token]:
    found: list[Token] = []
    outer: list[tuple[list[Token], Simple | None, bool]] = []
    command: Simple | None = None
    is_called = is_target = is_expression = False
    for token in _TOKEN.finditer(line):
        kind, text = token.lastgroup, token[0]
        if kind == "operator" or kind == "assignment":
            is_called = text == "&"
            if command:
                found.append(_OPERATORS.get(text, Operator.THEN))
            command = None
        elif kind == "other" or (kind == "close" and not outer):
            return [*(each for tokens, *_ in outer for each in tokens), *found, Operator.UNREADABLE]
        elif kind == "close":
            inner = Compound(found, may_be_skipped=True)
            found, command, is_expression = outer.pop()
            if command:
                command.substitutions += [inner, Operator.THEN]
        elif kind != "space":
            if command is None:
                found.append(command := Simple())
                is_expression = not is_called and (kind != "word" or text[0] in "$'\"[-!")
            if kind == "redirect":
                is_target = True
                continue
            word = VARIABLE if kind == "open" else token["here"] if kind == "here" else _unquoted(text)
            if is_target or not is_expression:
                (command.writes if is_target else command.words).append(word)
            elif kind == "here":
                command.stdin = word
            is_target = is_called = False
            if kind == "open":
                outer.append((found, command, is_expression))
                found, command = [], None
    return [each for tokens, *_ in outer for each in tokens] + found + [Operator.UNREADABLE] * bool(outer)


def _unquoted(word: str) -> str:
    def plain(part: re.Match[str]) -> str:
        if part[0][0] == "'":
            return part[0][1:-1].replace("''", "'")
        return re.sub(r"`(.)|\$", lambda each: each[1] or f"{VARIABLE}$", part[0].strip('"'))

    return re.sub(rf"""{_QUOTED}|(?:`.|[^'"])+""", plain, word)
