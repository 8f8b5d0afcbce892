"""A line of Bash as tokens.

tree-sitter finds the words, quotes and blocks. How it groups `&&`, pipes and redirections is not how Bash does, so
these are laid out flat, in the order of the text.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from tracekit.shell.tokens import VARIABLE, Compound, Operator, Simple, Token
from tracekit.values import well_formed

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_OPERATORS = {each.value: each for each in Operator} | {"|&": Operator.PIPE}
_FLAT = {"list", "pipeline", "redirected_statement", "negated_command", "command", "ERROR"}
_WORDS = {"command_name", "word", "number", "string", "raw_string", "ansi_c_string", "concatenation", "$", "=="}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_EXPANSIONS = {"simple_expansion", "expansion", "arithmetic_expansion", *_SUBSTITUTIONS}
_ANY_WORDS = _WORDS | _EXPANSIONS
_BRANCHES = {"elif_clause", "else_clause", "case_item", "do_group", "function_definition"}
_COMPOUNDS = {"for_statement", "c_style_for_statement", "while_statement", "case_statement", *_BRANCHES}
_BLOCKS = {"if_statement", "subshell", "compound_statement", *_COMPOUNDS}
_ESCAPED = {"word": re.compile(r"\\\n|\\(.)"), "string": re.compile(r'\\\n|\\([$`"\\])')}
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\.\.?\\\w")


@cache
def _language() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def tokens(line: str) -> list[Token]:
    from tree_sitter import Parser

    source = well_formed(line).encode() + b"\n"
    root = Parser(_language()).parse(source).root_node  # Threads cannot share a parser.
    return _Reader(source).tokens(root.children) + [Operator.UNREADABLE] * root.has_error


def _flat(nodes: list["Node"]) -> Iterator[tuple["Node", str]]:
    """Each with its type, which tree-sitter makes anew at each request."""
    waiting = nodes[::-1]  # A long chain of `&&` is a deep tree, so this does not recurse.
    while waiting:
        node = waiting.pop()
        if (kind := node.type) in _FLAT:
            waiting += node.children[::-1]
        else:
            yield node, kind


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.source = source
        # Most lines have neither, and are spared the search of each word.
        self._may_substitute, self._has_lines = b"(" in source or b"`" in source, source.count(b"\n") > 1

    def tokens(self, nodes: list["Node"], before: Simple | None = None) -> list[Token]:
        """`before` is the command that the nodes go on with."""
        found: list[Token] = []
        command, last = before, None
        for node, kind in _flat(nodes):
            # After a pipeline of three, the grammar may take the next line for more arguments.
            if self._has_lines and last and b"\n" in self.source[last.end_byte : node.start_byte].replace(b"\\\n", b""):
                if not found or not isinstance(found[-1], Operator):
                    found.append(Operator.THEN)
                command = None
            last = node
            if kind in _OPERATORS or kind in _BLOCKS:
                found.append(_OPERATORS[kind] if kind in _OPERATORS else self._block(node))
                command = None
            elif kind in _WORDS or (kind != "comment" and node.is_named):
                if command is None:
                    found.append(command := Simple())
                found += self._add(node, kind, command)
        return found

    def _block(self, node: "Node") -> Compound:
        if node.type == "if_statement":
            then = next((at for at, part in enumerate(node.children) if part.type == "then"), 0)
            others = [part for part in node.children if part.type in _BRANCHES]
            body = Compound(self.tokens([part for part in node.children[then:] if part.type not in _BRANCHES]))
            test = Compound(self.tokens(node.children[:then]))
            return Compound([test, Operator.AND, body, Operator.THEN, *self.tokens(others)], may_be_skipped=True)
        if node.type in _COMPOUNDS:
            # A loop's list, a case's patterns and a function's name are words, but no commands.
            words = [part for part in node.children if part.type in _ANY_WORDS]
            header = Simple(substitutions=[each for word in words for each in self._substitutions(word)])
            body = Compound(self.tokens([part for part in node.children if part.type not in _ANY_WORDS]))
            return Compound([header, Operator.THEN, body], may_be_skipped=True)
        return Compound(self.tokens(node.children), is_subshell=node.type == "subshell")

    def _add(self, node: "Node", kind: str, command: Simple) -> list[Token]:
        """Adds a part to its command. Returns what follows `<<EOF` on its line, which the grammar puts inside it."""
        if kind == "heredoc_redirect":
            for body in (part for part in node.children if part.type == "heredoc_body"):
                command.stdin = self._text(body)
                command.substitutions += self._substitutions(body)
            return self.tokens([part for part in node.children if not part.type.startswith("heredoc_")], command)
        if self._may_substitute:
            command.substitutions += self._substitutions(node)
        if kind == "file_redirect":
            sign = next(part.type for part in node.children if not part.is_named)
            words = [self._word(part) for part in node.children_by_field_name("destination")]
            if words and not sign.endswith("-"):
                target = words.pop(0)
                if not (sign.endswith("&") and target.isdigit()) and not target.startswith(
                    (f"{VARIABLE}<", f"{VARIABLE}>")
                ):
                    (command.writes if ">" in sign else command.reads).append(target)
            command.words += words
        elif kind == "herestring_redirect":
            command.stdin = self._word(node.children[-1])
        elif kind in _ANY_WORDS:
            command.words.append(self._word(node))
        elif kind in ("declaration_command", "unset_command"):
            command.words += map(self._word, node.children)
        return []

    def _substitutions(self, node: "Node") -> list[Token]:
        if node.type in _SUBSTITUTIONS:
            return [Compound(self.tokens(node.children), is_subshell=True), Operator.THEN]
        return [each for part in node.children for each in self._substitutions(part)]

    def _word(self, node: "Node") -> str:
        if (kind := node.type) in ("command_name", "concatenation", "variable_assignment"):
            return "".join(map(self._word, node.children))
        text = self._string(node) if kind == "string" else self._text(node)
        if kind in _ESCAPED:
            # The backslashes of a Windows path are no escapes.
            return text if "\\" not in text or _WINDOWS_PATH.match(text) else _ESCAPED[kind].sub(r"\1", text)
        if kind in _EXPANSIONS:
            return VARIABLE + text.lstrip().replace("/", " ")
        if kind == "ansi_c_string":
            return text[2:-1].replace("\\n", "\n")
        return text[1:-1] if kind == "raw_string" else text

    def _string(self, node: "Node") -> str:
        """What stands between double quotes."""
        text, start = "", node.start_byte + 1
        for part in node.children:
            if part.type in _EXPANSIONS:
                text += self.source[start : part.start_byte].decode(errors="replace") + self._word(part)
                start = part.end_byte
        return text + self.source[start : node.end_byte - 1].decode(errors="replace")

    def _text(self, node: "Node") -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")
