"""Text as Jupyter shows it."""

import html
from collections.abc import Iterable

from tracekit.render.passages import Passage
from tracekit.wording import count

_STYLE = "line-height: 1.25; white-space: pre; overflow-x: auto"
_LONGEST_FOLD = 20_000


class Text(str):
    """A string that a notebook or the prompt shows as it is, and not in quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="{_STYLE}">{html.escape(self)}</pre>'


def folded_html(lines: Iterable[str | Passage]) -> str:
    """A timeline whose long passages open on a click."""
    return f'<div style="{_STYLE}; font-family: monospace">{"".join(map(_block, lines))}</div>'


def _block(line: str | Passage) -> str:
    shown, rest = ([line], []) if isinstance(line, str) else line.parts()
    start, text = html.escape("\n".join(shown)), "\n".join(rest)
    if not rest:
        return f"<div>{start}</div>"
    indent = " " * (len(rest[0]) - len(rest[0].lstrip(" ")))
    if (cut := len(text) - _LONGEST_FOLD) > 0:
        text = f"{text[:_LONGEST_FOLD]}\n{indent}... {count(cut, 'more character')}; print(run.timeline()) has them"
    more = f'<summary style="display: block; cursor: pointer">{indent}▸ {count(len(rest), "more line")}</summary>'
    return f"<div>{start}</div><details>{more}{html.escape(text)}</details>"
