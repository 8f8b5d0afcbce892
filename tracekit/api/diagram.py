"""The public `Diagram` class."""

import base64
import os
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from tracekit.api.overwrites import FilesRead
from tracekit.errors import TracekitError
from tracekit.saving import write_whole
from tracekit.wording import count, listing

if TYPE_CHECKING:
    from tracekit.render.diagram import model

_Form = Literal["svg", "png", "pdf", "dot", "mmd"]
_FORMS: tuple[_Form, ...] = ("svg", "png", "pdf", "dot", "mmd")


def form_of(path: str | os.PathLike[str]) -> _Form:
    for form in _FORMS:
        if PurePath(path).suffix.lower() == f".{form}":
            return form
    endings = listing((f".{form}" for form in _FORMS), "or")
    raise TracekitError(f"{path}: cannot tell the format from this name; end it in {endings}")


class Diagram:
    """A picture of rules or of runs. Jupyter displays it. Get one from `Rules`, `Runs` or `Run`."""

    def __init__(self, _model: "model.DiagramModel", _read: FilesRead | None = None, /) -> None:
        self._model = _model
        self._read = _read or FilesRead()

    @property
    def notes(self) -> list[str]:
        """What the diagram leaves out."""
        return list(self._model.notes)

    def mermaid(self) -> str:
        """The text of a Mermaid state diagram."""
        from tracekit.render.diagram import mermaid

        return mermaid.source(self._model)

    def dot(self) -> str:
        """The text of the diagram in Graphviz's DOT language."""
        from tracekit.render.diagram import dot

        return dot.source(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file. The extension chooses the format: .svg, .png, .pdf, .dot or .mmd."""
        form = form_of(path)
        self._read.refuse_overwrite(path)
        write_whole(path, self.mermaid() if form == "mmd" else self.dot() if form == "dot" else self._picture(form))

    def _picture(self, form: Literal["svg", "png", "pdf"]) -> bytes:
        from tracekit.render.diagram import dot

        return dot.picture(self._model, form)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # Jupyter prefers the SVG; GitHub shows the PNG of a saved notebook.
        png = base64.b64encode(self._picture("png")).decode()
        return {"image/svg+xml": self._picture("svg").decode(), "image/png": png}

    def __repr__(self) -> str:
        drawn = self._model
        return f"<Diagram {drawn.title}: {count(len(drawn.states), 'state')}, {count(len(drawn.moves), 'move')}>"
