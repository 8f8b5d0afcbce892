"""Colour, columns and a compiler's layout, for text that goes to a terminal."""

import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from tracekit.model import Place
from tracekit.wording import count, visible

_CODES = {"bold": "1", "dim": "2", "error": "1;31", "good": "32", "warning": "1;33", "guide": "34", "bar": "36"}
OUTCOME_STYLES = {"succeeded": "good", "failed": "error", "unfinished": "warning", "paused": "guide"}


class Style(Struct, frozen=True):
    colour: bool = False

    def __call__(self, text: str, role: str = "") -> str:
        """The text in the role's colour. Escape codes in the text itself are made visible, so they have no effect."""
        shown = visible(text)
        return f"\x1b[{_CODES[role]}m{shown}\x1b[0m" if self.colour and role and shown else shown


def width(text: str) -> int:
    """The cells that it takes on a terminal."""
    shown = visible(text)
    if shown.isascii():
        return len(shown)
    from rich.cells import cell_len

    return cell_len(unicodedata.normalize("NFC", shown))


def short_id(run: str) -> str:
    """Enough of a trace id to find it by."""
    return run[:12] if len(run) == 32 and not run.strip("0123456789abcdef") and run[:6].strip("0") else run


def table(style: Style, heads: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Columns are aligned to the right, except those in `left`. A column with no value at all is left out."""
    kept = [index for index in range(len(heads)) if any(row[index] for row in rows)]
    widths = {index: max(width(row[index]) for row in (heads, *rows)) for index in kept}

    def line(cells: Sequence[str], role: str = "") -> str:
        padded = []
        for index in kept:
            gap, text = " " * (widths[index] - width(cells[index])), style(cells[index], role)
            padded.append(text + gap if index in left else gap + text)
        return "  ".join(padded).rstrip()

    return [line(heads, "bold"), *map(line, rows)]


def diagnostic(
    style: Style, label: str, check: str, message: str, where: str, *notes: str | None, trail: Sequence[str] = ()
) -> str:
    """`label` is a severity or `accepted`. `trail` is the steps before the finding, its step, and those after it."""
    role = "warning" if label == "accepted" else label
    lines = [style(f"{label}[{check}]", role) + style(f": {message}", "bold")]
    lines.append(f"  {style('-->', 'guide')} {style(where)}")
    if trail:
        before, step, after = trail
        bar = f"   {style('|', 'guide')}  "
        lines.append(bar + style(before) + style(step, role) + style(after))
        lines.append(bar + " " * width(before) + style("^" * width(step), role))
    return "\n".join(lines + [f"   {style('=', 'guide')} {style(note)}" for note in notes if note])


def located(place: Place, run: str | None, step: int | None) -> str:
    return str(place) if run is None else f"{place}  {run_and_step(short_id(run), step)}"


def run_and_step(run: str, step: int | None) -> str:
    return f"run {run}, step {step}" if step else f"run {run}"


def and_more(left_out: int, noun: str, after: str = "") -> list[str]:
    return [f"... and {count(left_out, noun)}{after}; --format json lists them all"] if left_out > 0 else []
