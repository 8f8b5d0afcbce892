"""The messages and values of a story as lines of text, of which a long passage first shows only the start."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.render.style import Style
from tracekit.results.story import Field, StoryCall, StoryMessage, outline
from tracekit.wording import clipped, count

_WIDTH = 100
_ROLES = {"instructions": ("", "dim", 1), "user": ("user", "good", 12), "assistant": ("agent", "guide", 12)}
_VALUE_LINES = 8
# A line is broken at a blank if it can be. `textwrap` takes minutes over a line of some megabytes.
_PIECE = re.compile(rf"(.{{1,{_WIDTH}}})(?: |$)|(.{{{_WIDTH}}})")


class Passage(NamedTuple):
    lines: list[str]
    most: int
    """The lines that show while it is folded."""
    margin: str

    def parts(self) -> tuple[list[str], list[str]]:
        """What always shows, and what is folded. One line is not worth a fold."""
        most = self.most + (len(self.lines) == self.most + 1)
        return self.lines[:most], self.lines[most:]


def unfolded(line: str | Passage, style: Style, whole: bool) -> list[str]:
    if isinstance(line, str):
        return [line]
    shown, rest = line.parts()
    if whole or not rest:
        return line.lines
    return [*shown, line.margin + style(f"... {count(len(rest), 'more line')}; --id shows them", "dim")]


def message_passage(message: StoryMessage, margin: str, names_actor: bool, style: Style) -> Passage:
    speaker, role, most = _ROLES[message.role]
    text, guide = message.text.strip(), f"{margin}{style('│', role)} "
    if message.role == "instructions":
        text = f"(instructions) {text}"
    elif names_actor and message.actor and message.role == "assistant":
        text = f"({clipped(message.actor, 30)}) {text}"
    first, *rest = (style(line, "" if speaker else "dim") for line in _wrapped(text))
    lines = [f"{style(speaker.rjust(len(margin) - 1) + ' │', role)} {first}", *(guide + line for line in rest)]
    return Passage([line.rstrip() for line in lines], most, guide)


def value_passages(call: StoryCall, margin: str, style: Style) -> Iterator[Passage]:
    """Short values share a line."""
    outlines = {label: list(outline(label, value)) for label, value in call.values.items()}
    if "error" not in outlines and (line := _one_line([field for each in outlines.values() for field in each])):
        yield Passage([margin + style(line, "dim")], 1, margin)
        return
    for label, fields in outlines.items():
        lines = [line] if (line := _one_line(fields)) else [line for field in fields for line in _field_lines(field)]
        role, most = ("error", _VALUE_LINES) if label == "error" else ("dim", 1 if call.repeats_story else _VALUE_LINES)
        yield Passage([(margin + style(line, role)).rstrip() for line in lines], most, margin + "  ")


def _one_line(fields: list[Field]) -> str | None:
    if len(fields) > _WIDTH or any(field.depth > 1 for field in fields):
        return None
    words, head = [], ""
    for depth, label, text in fields:
        if text is None:
            head = label + "."
        else:
            words.append(f"{head * depth}{label} = " + (text or '""'))
    line = ", ".join(words)
    return line if len(line) <= _WIDTH + 10 and "\n" not in line else None


def _field_lines(field: Field) -> list[str]:
    head = "  " * field.depth + field.label
    if field.text is None:
        return [head + ":"]
    lines = _wrapped(field.text or '""')
    if len(lines) == 1:
        return [f"{head} = {lines[0]}"]
    return [head + " =", *("  " * (field.depth + 1) + line for line in lines)]


def _wrapped(text: str) -> list[str]:
    lines = text.replace("\r\n", "\n").rstrip("\n").expandtabs(4).split("\n")
    return [piece for line in lines for piece in ["".join(each) for each in _PIECE.findall(line)] or [""]]
