"""A condition's text to its syntax tree."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple, NoReturn

from tracekit.conditions.ast import (
    Arithmetic,
    Bound,
    Constant,
    Expression,
    Loop,
    Operation,
    Reference,
    Search,
    Variable,
    member,
    rewritten,
)
from tracekit.conditions.functions import FUNCTIONS, REDUCERS
from tracekit.conditions.search import like, longest_word, regular_expression
from tracekit.values import Value
from tracekit.wording import count, suggestion

_PART = r"(?:\w+|`[^`]+`)"
_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?(?![\w.]))
  | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
  | (?P<name>{_PART}(?:\.{_PART}|\[-?[0-9]+\])*)
  | (?P<keys>(?:\.{_PART})+)
  | (?P<sign><=|>=|<>|!=|==|!~|[-+*/%=<>~(),\[\]])
  | (?P<other>\S))""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_WORDS = {"and", "or", "not", "in", "is", "like", "ilike", "select", "from", *_CONSTANTS}
_COMPARISONS = {"=": "=", "==": "=", "!=": "!=", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_CHOOSING = (
    """; to choose a value, look it up in a table of JSON in quotes, as in `('{"gold": 3, "basic": 1}')[tier]`"""
)
_LONGEST = 4000
_DEEPEST = 40


def parse(text: str) -> Expression:
    """Raises ValueError, with advice."""
    return _Parser(text).whole()


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise ValueError(f"a condition may have at most {_LONGEST:,} characters; split it over several rules")
        self._depth, self._text, self._end = 0, text, 0
        kinds = ((str(found.lastgroup), found) for found in _TOKEN.finditer(text))
        self._tokens = [_Token(kind, found[kind], found.start(kind)) for kind, found in kinds][::-1]

    def whole(self) -> Expression:
        term = self._either()
        if self._tokens:
            self._fail("`and`, `or` or the end")
        return term

    def _fail(self, expected: str) -> NoReturn:
        found = self._tokens[-1].text if self._tokens else None
        advice = {"&": "; write `and`", "|": "; write `or`", "!": "; write `not`", "'": "; close the quote"}
        advice |= dict.fromkeys(("{", "when", "if", "?"), _CHOOSING)
        advice["between"] = "; write `x >= 1 and x <= 5`"
        advice["select"] = "; a condition can reach only its run's data"
        raise ValueError(
            f"expected {expected}, found {f'`{found}`' if found else 'the end'}{advice.get(str(found).lower(), '')}"
        )

    def _pop(self) -> _Token:
        token = self._tokens.pop()
        self._end = token.start + len(token.text)
        return token

    def _is_next(self, kind: str) -> bool:
        return bool(self._tokens) and self._tokens[-1].kind == kind

    def _take(self, *words: str) -> str | None:
        if self._tokens and self._tokens[-1].text.lower() in words:
            return self._pop().text.lower()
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
        if self._take("("):
            return Operation("in ()", (left, *self._listed(")")))
        return Operation("in", (left, self._sum()))

    def _listed(self, closer: str, first: Expression | None = None) -> list[Expression]:
        found = [first or self._nested(self._either)]
        while self._take(","):
            found.append(self._nested(self._either))
        self._expect(closer)
        return found

    def _search(self, left: Expression, word: str) -> Expression:
        if not self._is_next("text"):
            self._fail("a pattern in quotes")
        text = _unquoted(self._pop().text)
        if "~" in word:
            return Search(regular_expression(text), (left,))
        return Search(like(text, any_case=word == "ilike"), (left,), "" if word == "ilike" else longest_word(text))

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
        if word := self._take(*_CONSTANTS):
            return Constant(_CONSTANTS[word])
        if self._is_next("number") or self._is_next("text"):
            kind, text, _ = self._pop()
            return Constant(Decimal(text) if kind == "number" else _unquoted(text))
        if self._take("("):
            inner = self._nested(self._either)
            self._expect(")")
            return self._with_keys(inner)
        if self._take("["):
            return self._with_keys(Operation("[]", () if self._take("]") else tuple(self._listed("]"))))
        if not self._is_next("name") or self._tokens[-1].text.lower() in _WORDS:
            self._fail("a name, a number or text in quotes")
        name = self._pop()
        if self._take("("):
            return self._with_keys(self._call(name.text.lower()))
        path = re.sub(r"\[(-?[0-9]+)\]", r".\1", name.text).replace("`", "")
        whole = self._with_keys(Variable(path, name.text.startswith("`")))
        return Reference(
            path if isinstance(whole, Variable) else " ".join(self._text[name.start : self._end].split()), (whole,)
        )

    def _with_keys(self, node: Expression, is_inner: bool = False) -> Expression:
        if self._is_next("keys"):
            node = member(node, self._pop().text.replace("`", "").split(".")[1:])
        if not self._take("["):
            return node
        if self._take("*"):  # What follows is taken from every element, and further lists are flattened.
            self._expect("]")
            body = self._nested(lambda: self._with_keys(Bound("*"), is_inner=True))
            return Loop("[*]", ("*",), (Operation("[*]", (node,)), Constant(True), body), is_inner)
        node = Operation("[key]", (node, self._nested(self._either)))
        self._expect("]")
        return self._nested(lambda: self._with_keys(node, is_inner))

    def _call(self, name: str) -> Expression:
        if (function := FUNCTIONS.get(name)) is None:
            raise ValueError(f"there is no function `{name}`; {suggestion(name, sorted(FUNCTIONS))}")
        first = None if self._take(")") else self._nested(self._either)
        if first and name in REDUCERS and self._take("for"):
            loop = self._loop(name, first, is_inner=False)
            self._expect(")")
            return loop
        given = self._listed(")", first) if first else []
        if not function.least <= len(given) <= (len(given) if function.most is None else function.most):
            more = (
                ""
                if function.most == function.least
                else " or more"
                if function.most is None
                else f" or {function.most}"
            )
            raise ValueError(f"`{name}` takes {count(function.least, 'value')}{more}, and here it has {len(given)}")
        implicit = (
            Variable(each) if each.startswith("?") else Reference(each, (Variable(each),)) for each in function.implicit
        )
        return Operation(name, (*implicit, *given))

    def _loop(self, reducer: str, body: Expression, is_inner: bool) -> Expression:
        names: list[str] = []
        while not names or self._take(","):
            if not self._is_next("name") or not self._tokens[-1].text.isidentifier():
                self._fail("a name for the element")
            names.append(self._pop().text)
        self._expect("in")
        source, kept = self._nested(self._sum), self._nested(self._either) if self._take("if") else Constant(True)
        if self._take("for"):
            body = self._nested(lambda: self._loop(reducer, body, is_inner=True))

        def bound(name: Variable) -> Expression:
            head, *keys = name.path.split(".")
            return member(Bound(head), keys) if head in names else name

        return Loop(reducer, tuple(names), (source, rewritten(kept, bound), rewritten(body, bound)), is_inner)


def _negated(term: Expression, negated: bool = True) -> Expression:
    return Operation("not", (term,)) if negated else term


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])
