"""The parts of a shell line, whichever shell it was written for."""

from enum import Enum

from msgspec import Struct, field

VARIABLE = "\0"  # Marks a part of a word that is filled in only when the line runs. No real word can hold it.


class Operator(Enum):
    THEN = ";"
    BACKGROUND = "&"
    AND = "&&"
    OR = "||"
    PIPE = "|"
    NOT = "!"
    UNREADABLE = "?"


class Simple(Struct):
    """One command as it was written, with its quotes taken off."""

    words: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    stdin: str | None = None
    """The text of its here-document."""
    substitutions: list["Token"] = field(default_factory=list)


class Compound(Struct):
    tokens: list["Token"]
    is_subshell: bool = False
    may_be_skipped: bool = False


Token = Simple | Compound | Operator
