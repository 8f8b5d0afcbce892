"""What `tracekit lint` writes, in each format. A format is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from tracekit.render.style import Style

if TYPE_CHECKING:
    from tracekit.results.results import Results

# For each format, the module that has its function `lint_FORMAT(results)`.
_MODULES = {"json": "json_output", "junit": "junit", "sarif": "sarif", "github": "github", "markdown": "lint_markdown"}
FORMATS = ("text", *_MODULES)


def lint_output(results: "Results", form: str, style: Style) -> str:
    if form == "text":
        from tracekit.render.lint_text import lint_text

        return lint_text(results, style)
    return str(getattr(import_module(f"tracekit.render.{_MODULES[form]}"), f"lint_{form}")(results)).rstrip("\n")
