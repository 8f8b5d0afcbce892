"""The checks' docstrings, read as the pages of a manual."""

import importlib
import pkgutil
import textwrap
from typing import NamedTuple

import tracekit.checks
from tracekit.checks.registry import CHECKS
from tracekit.errors import TracekitError
from tracekit.model import CHECK_NAMES
from tracekit.wording import clipped, nearest


class Page(NamedTuple):
    name: str
    keys: tuple[str, ...]
    meaning: str
    paragraphs: list[str]
    example: str


def pages() -> dict[str, Page]:
    # A check registers as its module is imported.
    for module in pkgutil.iter_modules(tracekit.checks.__path__, "tracekit.checks."):
        importlib.import_module(module.name)
    return {name: _page(name) for name in CHECK_NAMES if name in CHECKS}


def page(name: str) -> Page:
    known = pages()
    if name not in known:
        close = nearest(name, known)
        fix = f"did you mean `{close}`?" if close else "`tracekit explain` lists them"
        raise TracekitError(f"there is no check called `{clipped(name)}`; {fix}")
    return known[name]


def _page(name: str) -> Page:
    prose, _, example = CHECKS[name].explanation.partition("\nExample:\n")
    meaning, *paragraphs = (" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n"))
    return Page(name, CHECKS[name].keys, meaning, paragraphs, textwrap.dedent(example).strip("\n"))
