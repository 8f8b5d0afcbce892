"""The pieces of a Markdown page, in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from tracekit.wording import visible

# An underscore within a word is no emphasis, and state names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=:]|(?<=:):")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# Mentions, references, bare links and emoji are found after escapes are undone, so only a character between stops them.
_LINKED = re.compile(r"(?<=@)|(?<=[#!])(?=\d)|(?<=gh-)(?=\d)|(?<=:)(?=//|[a-z_+][\w+-]*:)|(?<=www)(?=\.)", re.I)
_NO_WIDTH = "\N{WORD JOINER}"


def text(words: str) -> str:
    """One line that shows as it is written: no markup, HTML, link or mention, and no end of a table's cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", _LINKED.sub(_NO_WIDTH, visible(words).strip()))
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[text(head) for head in heads], ["---"] * len(heads)]
    lines += [["" if cell is None else text(str(cell)) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def fenced(language: str, body: str) -> str:
    """A block of code that its body cannot close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", body))])
    return "\n".join([fence + language, *map(visible, body.rstrip("\n").split("\n")), fence])
