"""Markdown that the pages of the reference share."""

import re


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(text) for text in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return text.replace("|", r"\|")


def anchor(heading: str) -> str:
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def with_code(text: str) -> str:
    """Plain text as Markdown: flags become code, and a star outside code stays a star."""
    marked = re.sub(r"`[^`]*`|(?<![\w-])--\w[\w-]*", lambda found: f"`{found[0].strip('`')}`", text)
    return re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", marked)
