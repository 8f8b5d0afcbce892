"""The manual of checks, for a terminal and for the docs."""

import textwrap
from collections.abc import Collection

from tracekit.checks.manual import Page
from tracekit.render.style import Style, table

_INTRODUCTION = """\
<!-- Made by `make docs` from the docstrings in tracekit/checks. Edit those. -->
# Checks

Every finding carries the name of one of these checks. `tracekit explain CHECK` prints the same text.
`tracekit check` runs those from `unreachable-state` to `bypass`, on the rules alone; `tracekit lint` runs the others.
To change a severity, give the check `error`, `warning` or `off` under `checks` in the rule file. The last five have
none to set: three belong to a [gate](ci.md), and two warn of a rule that may not do what you meant.

Most examples show rules on the first line, and then a run that breaks them. In a run, `a > b` means that `b` came after
`a`. `a!` is a step that failed, `(a | b)` are steps that ran at the same time, and `[a]` is where an unfinished run
stopped."""


def index_text(pages: Collection[Page], style: Style) -> str:
    return "\n".join(table(style, ("check", "meaning"), [(page.name, page.meaning) for page in pages], left=(0, 1)))


def page_text(page: Page, style: Style) -> str:
    parts = [style(page.name, "bold")]
    parts += [textwrap.fill(text, 80, break_on_hyphens=False) for text in (page.meaning, *page.paragraphs)]
    if page.example:
        parts.append(style("Example:", "bold") + "\n" + textwrap.indent(page.example, "    "))
    if page.keys:
        parts.append(f"{style('Keys:', 'bold')} {', '.join(page.keys)}")
    return "\n\n".join(parts)


def manual_markdown(pages: Collection[Page]) -> str:
    rows = ["| Check | Keys | Meaning |", "|---|---|---|"]
    sections = []
    for page in pages:
        keys = ", ".join(f"`{key}`" for key in page.keys)
        rows.append(f"| [`{page.name}`](#{page.name}) | {keys} | {page.meaning} |")
        sections += [f"## {page.name}", page.meaning, *page.paragraphs]
        sections += [f"```text\n{page.example}\n```"] if page.example else []
    return "\n\n".join([_INTRODUCTION, "\n".join(rows), *sections]) + "\n"
