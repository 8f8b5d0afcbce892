"""A rule file as a tree that remembers its lines. Every scalar stays text, so `on`, `no` and `007` are names."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct

from tracekit.encoding import decode_text
from tracekit.errors import TracekitError
from tracekit.model import Place
from tracekit.values import well_formed

if TYPE_CHECKING:
    from ruamel.yaml import MappingNode
    from ruamel.yaml.error import YAMLError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
_NULLS = ("", "~", "null", "Null", "NULL")


class Name(str):
    """A word of a rule file, with the place where it was written."""

    place: Place

    def __new__(cls, text: str, place: Place) -> Self:
        name = super().__new__(cls, text)
        name.place = place
        return name

    def __reduce__(self) -> tuple[type[Self], tuple[str, Place]]:
        return type(self), (str(self), self.place)


class Node(Struct, frozen=True):
    value: "str | list[Node] | dict[Name, Node] | None"
    place: Place

    def entries(self) -> "dict[Name, Node]":
        return self.value if isinstance(self.value, dict) else {}

    def items(self) -> "list[Node]":
        """One value stands for a list of it."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    def member(self, key: str) -> "Node":
        """A missing member is a null at this node's place."""
        return self.entries().get(Name(key, self.place)) or Node(None, self.place)

    def text(self, key: str) -> str:
        return value if isinstance(value := self.member(key).value, str) else ""


class Problems:
    """Collects a rule file's mistakes, so that all are reported at once."""

    def __init__(self) -> None:
        self._found: dict[tuple[Place, str], None] = {}

    def add(self, place: Place, message: str) -> None:
        self._found[place, message] = None

    @property
    def is_empty(self) -> bool:
        return not self._found

    def raise_any(self) -> None:
        if self._found:
            ordered = sorted(self._found, key=lambda problem: (problem[0].file, problem[0].line or 0))
            raise TracekitError(*(f"{place}: {message}" for place, message in ordered))


def read_text(path: Path, shown: str, kind: str = "rule file", most: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise TracekitError(f"{shown}: cannot read the {kind}: {error.strerror}; name one that you may read") from None
    if len(data) > most:
        raise TracekitError(f"{shown}: a {kind} may hold at most {most >> 20} MiB; check that this is not a trace")
    return re.sub(r"\r\n?", "\n", decode_text(data.removeprefix(codecs.BOM_UTF8), final=True))


def from_python(value: object, place: Place) -> Node:
    if isinstance(value, Mapping):
        return Node({Name(str(key), place): from_python(item, place) for key, item in value.items()}, place)
    if isinstance(value, list | tuple | set | frozenset):
        return Node([from_python(item, place) for item in value], place)
    return Node(None if value is None else str(value), place)


def from_yaml(text: str, file: str, problems: Problems) -> Node:
    """Parse YAML 1.2, which takes in JSON."""
    from ruamel.yaml import YAML  # A decoding process gets its rules parsed, and need not wait for this.
    from ruamel.yaml.error import YAMLError

    # Text that was pasted from a web page comes with its code fence, and with spaces that do not break.
    text = re.sub(r"(?s)\A(\s*)```\w*(\n.*\n)```\s*\Z", r"\1\2", text).replace("\xa0", " ")
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs; YAML may not.
    try:
        root = YAML(typ="base", pure=True).compose(text)
        return Node(None, Place(file, 1)) if root is None else _Tree(file, problems).node(root)
    except YAMLError as error:
        raise TracekitError(_syntax_problem(error, text, file)) from None
    except RecursionError:
        raise TracekitError(f"{file}: the rules nest too deeply, or an alias holds itself; write them flat") from None


def _syntax_problem(error: "YAMLError", text: str, file: str) -> str:
    mark = getattr(error, "problem_mark", None)
    line = mark.line + 1 if mark else text.count("\n", 0, getattr(error, "position", 0)) + 1
    cause = getattr(error, "problem", None) or getattr(error, "reason", "it cannot be parsed")
    if re.search(r"(^|[\s\[{,])\*", "".join(text.split("\n")[line - 1 : line])):
        fix = 'put a name that begins with * in quotes, as in "*"'
    elif "'\\t'" in cause:
        fix = "indent with spaces, not tabs"
    else:
        fix = "check the indentation, brackets and quotes on this line and the one before"
    return f"{Place(file, line)}: not valid YAML or JSON: {cause}; {fix}"


class _Tree:
    def __init__(self, file: str, problems: Problems) -> None:
        self._file = file
        self._problems = problems
        self._values = 0

    def node(self, source: Any) -> Node:
        place = Place(self._file, source.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES:
            raise TracekitError(f"{place}: the rules expand to over {MAX_VALUES:,} values; use fewer nested aliases")
        if source.id == "scalar":
            # JSON writes an emoji as two escapes, which the YAML parser leaves apart.
            return Node(None if source.value in _NULLS and not source.style else well_formed(source.value), place)
        if source.id == "mapping":
            return Node(self._mapping(source), place)
        return Node([self.node(item) for item in source.value], place)

    def _mapping(self, source: "MappingNode") -> dict[Name, Node]:
        entries: dict[Name, Node] = {}
        merged: dict[Name, Node] = {}
        lines: dict[str, int | None] = {}
        for key, value in source.value:
            place, node = Place(self._file, key.start_mark.line + 1), self.node(value)
            if key.id != "scalar":
                self._problems.add(place, "a key must be a single name; give each name a line of its own")
            elif key.value == "<<" and isinstance(node.value, dict):
                merged |= node.value
            elif (name := Name(well_formed(key.value), place)) in entries:
                self._problems.add(place, f"`{name}` is already given on line {lines[name]}; join the two entries")
            else:
                entries[name], lines[name] = (Node(None, place) if node.value is None else node), place.line
        return entries | {key: node for key, node in merged.items() if key not in entries}
