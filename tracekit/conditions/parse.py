"""A condition's text to a function."""

import re
from collections.abc import Callable, Sequence
from typing import NoReturn

from tracekit.conditions import operators
from tracekit.conditions.operators import COMPARISONS, Quoted, Value

Values = Sequence[str | None]
_Term = Callable[[Values], Value]
_PART = r"(?:\w+|`[^`]+`)"
_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
  | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
  | (?P<name>{_PART}(?:\.{_PART}|\[[0-9]+\])*)
  | (?P<sign><=|>=|<>|!=|==|!~|[-+*/%=<>~(),])
  | (?P<other>\S))""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_WORDS = {"and", "or", "not", "in", "is", "like", "ilike", "select", "from", *_CONSTANTS}
_LONGEST = 4000
_DEEPEST = 40


class Condition:
    """Raises ValueError, with advice, if the text is not a condition."""

    def __init__(self, text: str) -> None:
        parser = _Parser(text)
        self._term = parser.whole()
        self.text = " ".join(text.split())
        self.names = tuple(parser.names)
        self.source = str(text)

    def holds(self, *values: str | None) -> bool | None:
        """For a value of each of `names`. None is unknown."""
        return operators.truth(self._term(values))

    def __reduce__(self) -> tuple[type["Condition"], tuple[str]]:
        return Condition, (self.source,)


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise ValueError(f"a condition may have at most {_LONGEST:,} characters; split it over several rules")
        self.names: list[str] = []
        self._depth = 0
        self._tokens = [(str(found.lastgroup), found[str(found.lastgroup)]) for found in _TOKEN.finditer(text)][::-1]

    def whole(self) -> _Term:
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

    def _nested(self, parse: Callable[[], _Term]) -> _Term:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ValueError("the condition nests too deeply; write it flatter")
        term = parse()
        self._depth -= 1
        return term

    def _joined(self, word: str, part: Callable[[], _Term]) -> _Term:
        terms = [part()]
        while self._take(word):
            terms.append(part())
        if len(terms) == 1:
            return terms[0]
        return lambda values: operators.decided_by(word == "or", (term(values) for term in terms))

    def _either(self) -> _Term:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _negation(self) -> _Term:
        return _negated(self._nested(self._negation)) if self._take("not") else self._test()

    def _test(self) -> _Term:
        left = self._sum()
        if sign := self._take(*COMPARISONS):
            if self._take("null"):
                raise ValueError("nothing equals null; write `is null` or `is not null`")
            right = self._sum()
            return lambda values: operators.compare(sign, left(values), right(values))
        if self._take("is"):
            present = bool(self._take("not"))
            self._expect("null")
            return lambda values: (left(values) is None) != present
        negated = bool(self._take("not"))
        word = self._take("in", "like", "ilike", "~", "!~")
        if word is None:
            return self._fail("`in`, `like` or `ilike`") if negated else left
        test = self._among(left) if word == "in" else self._search(left, word)
        return _negated(test) if negated != (word == "!~") else test

    def _among(self, left: _Term) -> _Term:
        self._expect("(")
        options = [self._nested(self._sum)]
        while self._take(","):
            options.append(self._nested(self._sum))
        self._expect(")")
        return lambda values: operators.decided_by(
            True, (operators.compare("=", left(values), each(values)) for each in options)
        )

    def _search(self, left: _Term, word: str) -> _Term:
        if not self._tokens or self._tokens[-1][0] != "text":
            self._fail("a pattern in quotes")
        text = _unquoted(self._tokens.pop()[1])
        try:
            pattern = re.compile(text) if "~" in word else operators.like_pattern(text, any_case=word == "ilike")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"`{text}` is not a regular expression: {error}") from None
        return lambda values: None if (value := left(values)) is None else pattern.search(str(value)) is not None

    def _chain(self, signs: str, part: Callable[[], _Term]) -> _Term:
        first, rest = part(), []
        while sign := self._take(*signs):
            rest.append((sign, part()))

        def result(values: Values) -> Value:
            value = first(values)
            for sign, term in rest:
                value = operators.calculate(sign, value, term(values))
            return value

        return result if rest else first

    def _sum(self) -> _Term:
        return self._chain("+-", lambda: self._chain("*/%", self._value))

    def _value(self) -> _Term:
        if self._take("-"):
            positive = self._nested(self._value)
            return lambda values: operators.calculate("-", 0, positive(values))
        if self._take("("):
            inner = self._nested(self._either)
            self._expect(")")
            return inner
        if word := self._take(*_CONSTANTS):
            return lambda values: _CONSTANTS[word]
        if not self._tokens or self._tokens[-1][0] in ("sign", "other") or self._tokens[-1][1].lower() in _WORDS:
            self._fail("a name, a number or text in quotes")
        kind, text = self._tokens.pop()
        if kind != "name":
            constant = operators.number(text) if kind == "number" else _unquoted(text)
            return lambda values: constant
        return self._call(text) if self._take("(") else self._name(text)

    def _call(self, function: str) -> _Term:
        if function.lower() != "length":
            raise ValueError(f"there is no function `{function}`; the only one is length()")
        argument = self._nested(self._sum)
        self._expect(")")
        return lambda values: operators.length(argument(values))

    def _name(self, text: str) -> _Term:
        name = re.sub(r"\[([0-9]+)\]", r".\1", text).replace("`", "")
        if name not in self.names:
            self.names.append(name)
        index = self.names.index(name)
        return lambda values: values[index]


def _negated(term: _Term) -> _Term:
    return lambda values: operators.negate(term(values))


def _unquoted(text: str) -> Quoted:
    return Quoted(text[1:-1].replace(text[0] * 2, text[0]))
