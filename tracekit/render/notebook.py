"""Text as Jupyter shows it."""

import html


class Text(str):
    """A string that a notebook or the prompt shows as it is, and not in quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.25; white-space: pre; overflow-x: auto">{html.escape(self)}</pre>'
