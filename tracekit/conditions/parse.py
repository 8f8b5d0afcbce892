"""A condition's text to its syntax tree."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NoReturn

from tracekit.conditions.ast import Arithmetic, Constant, Expression, Operation, Search, Variable
from tracekit.conditions.functions import FUNCTIONS
from tracekit.conditions.search import like, regular_expression
from tracekit.values import Value

_PART = r"(?:\w+|`[^`]+`)"
_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?(?![\w.]))
  | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
  | (?P<name>{_PART}(?:\.{_PART}|\[[0-9]+\])*)
  | (?P<sign><=|>=|<>|!=|==|!~|[-+*/%=<>~(),])
  | (?P<other>\S))""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_WORDS = {"and", "or", "not", "in", "is", "like", "ilike", "select", "from", *_CONSTANTS}
_COMPARISONS = {"=": "=", "==": "=", "!=": "!=", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LONGEST = 4000
_DEEPEST = 40


def parse(text: str) -> Expression:
    """Raises ValueError, with advice."""
    return _Parser(text).whole()


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise ValueError(f"a condition may have at most {_LONGEST:,} characters; split it over several rules")
        self._depth = 0
        self._tokens = [(str(found.lastgroup), found[str(found.lastgroup)]) for found in _TOKEN.finditer(text)][::-1]

    def whole(self) -> Expression:
        term = self._either()
        if self._tokens:
            self._fail("`and`, `or` or the end")
        return term

    def _fail(self, expected: str) -> NoReturn:
        found = self._tokens[-1][1] if self._tokens else None
        advice = {"&": "; write `and`", "|": "; write `or`", "!": "; write `not`", "'": "; close the quote"}
        advice["select"] = "; a condition can reach only its run's data"
        raise ValueError(
            f"expected {expected}, found {f'`{found}`' if found else 'the end'}{advice.get(str(found).lower(), '')}"
        )

    def _take(self, *words: str) -> str | None:
        if self._tokens and self._tokens[-1][1].lower() in words:
            return self._tokens.pop()[1].lower()
        return None

    def _expect(self, word: str) -> None:
        if not self._take(word):
            self._fail(f"`{word}`")

    def _nested(self, part: Callable[[], Expression]) -> Expression:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError("the condition nests too deeply; write it flatter")
        term = part()
        self._depth -= 1
        return term

    def _joined(self, word: str, part: Callable[[], Expression]) -> Expression:
        terms = [part()]
        while self._take(word):
            terms.append(part())
        return terms[0] if len(terms) == 1 else Operation(word, tuple(terms))

    def _either(self) -> Expression:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _negation(self) -> Expression:
        return _negated(self._nested(self._negation)) if self._take("not") else self._test()

    def _test(self) -> Expression:
        left = self._sum()
        if sign := self._take(*_COMPARISONS):
            if self._take("null"):
                raise ValueError("nothing equals null; write `is null` or `is not null`")
            return Operation(_COMPARISONS[sign], (left, self._sum()))
        if self._take("is"):
            present = bool(self._take("not"))
            self._expect("null")
            return _negated(Operation("is null", (left,)), present)
        negated = bool(self._take("not"))
        word = self._take("in", "like", "ilike", "~", "!~")
        if word is None:
            return self._fail("`in`, `like` or `ilike`") if negated else left
        test = self._among(left) if word == "in" else self._search(left, word)
        return _negated(test, negated != (word == "!~"))

    def _among(self, left: Expression) -> Expression:
        self._expect("(")
        options = [self._nested(self._sum)]
        while self._take(","):
            options.append(self._nested(self._sum))
        self._expect(")")
        return Operation("in", (left, *options))

    def _search(self, left: Expression, word: str) -> Expression:
        if not self._tokens or self._tokens[-1][0] != "text":
            self._fail("a pattern in quotes")
        text = _unquoted(self._tokens.pop()[1])
        return Search(regular_expression(text) if "~" in word else like(text, any_case=word == "ilike"), (left,))

    def _chain(self, signs: str, part: Callable[[], Expression]) -> Expression:
        found, terms = [], [part()]
        while sign := self._take(*signs):
            found.append(sign)
            terms.append(part())
        return Arithmetic(tuple(found), tuple(terms)) if found else terms[0]

    def _sum(self) -> Expression:
        return self._chain("+-", lambda: self._chain("*/%", self._value))

    def _value(self) -> Expression:
        if self._take("-"):
            return Arithmetic(("-",), (Constant(0), self._nested(self._value)))
        if self._take("("):
            inner = self._nested(self._either)
            self._expect(")")
            return inner
        if word := self._take(*_CONSTANTS):
            return Constant(_CONSTANTS[word])
        if not self._tokens or self._tokens[-1][0] in ("sign", "other") or self._tokens[-1][1].lower() in _WORDS:
            self._fail("a name, a number or text in quotes")
        kind, text = self._tokens.pop()
        if kind != "name":
            return Constant(Decimal(text) if kind == "number" else _unquoted(text))
        if self._take("("):
            return self._call(text)
        return Variable(re.sub(r"\[([0-9]+)\]", r".\1", text).replace("`", ""))

    def _call(self, function: str) -> Expression:
        if function.lower() not in FUNCTIONS:
            raise ValueError(f"there is no function `{function}`; the only one is length()")
        argument = self._nested(self._sum)
        self._expect(")")
        return Operation(function.lower(), (argument,))


def _negated(term: Expression, negated: bool = True) -> Expression:
    return Operation("not", (term,)) if negated else term


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])
