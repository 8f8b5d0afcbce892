"""One finding or alarm, laid out as a compiler does."""

from collections.abc import Iterable

from tracekit.model import Place
from tracekit.render.style import Style, short_id


def heading(paint: Style, title: str, style: str, message: str, where: str) -> list[str]:
    return [paint(title, style) + paint(f": {message}", "bold"), f"  {paint('-->', 'guide')} {paint(where)}"]


def located(place: Place, run: str | None, step: int | None) -> str:
    return str(place) if run is None else f"{place}  run {short_id(run)}" + (f", step {step}" if step else "")


def remarks(paint: Style, lines: Iterable[str | None]) -> list[str]:
    return [f"   {paint('=', 'guide')} {paint(line)}" for line in lines if line]
