"""The checks' docstrings, read as the pages of a manual."""

import inspect
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from tracekit.checks.gates import ADVICE, GATES
from tracekit.checks.registry import CHECKS
from tracekit.errors import TracekitError
from tracekit.wording import clipped, nearest


class Page(NamedTuple):
    name: str
    keys: tuple[str, ...]
    meaning: str
    paragraphs: list[str]
    example: str


def pages() -> dict[str, Page]:
    checks = [_page(name, tuple(check.keys), inspect.cleandoc(check.manual or "")) for name, check in CHECKS.items()]
    gates = [_page(name, ("gate." + name.replace("-", "_"),), text) for name, text in GATES.items()]
    advice = [_page(name, (), text) for name, text in ADVICE.items()]
    return {each.name: each for each in checks + gates + advice}


def page(name: str, rule_names: Iterable[str] = ()) -> Page:
    known = pages()
    if name not in known:
        close = nearest(name, [*known, *rule_names])
        fix = (
            f"did you mean `{close}`?" if close else "`tracekit explain` lists them; for a named rule, add --rules FILE"
        )
        raise TracekitError(f"there is no check called `{clipped(name)}`; {fix}")
    return known[name]


def _page(name: str, keys: tuple[str, ...], text: str) -> Page:
    prose, _, example = text.partition("\nExample:\n")
    meaning, *paragraphs = (" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))
    return Page(name, keys, meaning, paragraphs, textwrap.dedent(example).strip("\n"))
