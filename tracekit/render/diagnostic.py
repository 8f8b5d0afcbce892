"""One finding or alarm, laid out as a compiler does."""

from collections.abc import Sequence

from tracekit.model import Place
from tracekit.render.style import Style, short_id, width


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
