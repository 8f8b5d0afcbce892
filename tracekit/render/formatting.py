"""How the text, the plots and the report format figures, and choose which to show."""

from typing import Any

import polars as pl

from tracekit.wording import clipped, duration, money, percent

_LONGEST_LOOP = 8
SCORE_HEADS = {"pass_all": "pass^k", "pass_any": "pass@k"}


def cell(column: str, value: Any) -> str:
    """A value as text. The end of its column's name gives the unit."""
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    if column in ("pass_all", "pass_any"):
        return f"{value:.3f}"
    if column in ("q", "q_by_task", "score"):
        return f"{value:.3g}"
    if column.endswith("_ms"):
        return duration(value)
    if column.endswith("cost"):
        return money(value)
    if column.endswith(("share", "rate")):
        return percent(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"


def graded(score: float | None, passed: bool | None) -> str:
    return "" if score is None else f"score {score:g} ({'passed' if passed else 'not passed'})"


def path_lines(path: str, width: int, most: int) -> list[str]:
    """A path broken between its steps. A long one loses its middle, since the ending matters most."""
    lines: list[str] = []
    for step in fold_loops(path):
        if lines and len(lines[-1]) + len(step) + 3 <= width:
            lines[-1] += f" > {step}"
        else:
            lines.append(("> " if lines else "") + clipped(step, width))
    return lines if len(lines) <= most else [*lines[: most - 2], f"{lines[most - 2]} > ...", lines[-1]]


def fold_loops(path: str) -> list[str]:
    """Its steps, with loops as `[a > b] x3`. This makes paths that differ only in a loop count easy to compare."""
    steps = path.split(" > ")
    if '"' in path:  # A quoted name may hold the separator itself.
        return steps
    words, at = [], 0
    while at < len(steps):
        size, turns = 1, 1
        for length in range(1, _LONGEST_LOOP + 1):
            loop, repeats = steps[at : at + length], 1
            while steps[at + repeats * length : at + (repeats + 1) * length] == loop:
                repeats += 1
            if repeats > 1 and length * repeats > size * turns:
                size, turns = length, repeats
        body = " > ".join(steps[at : at + size])
        words += (f"[{body}] x{turns:,}" if turns > 1 else body).split(" > ")
        at += size * turns
    return words


def commonest(frame: pl.DataFrame, column: str, weight: str) -> list[str]:
    sums = frame.group_by(column).agg(pl.col(weight).sum())
    return sums.sort(weight, column, descending=[True, False])[column].to_list()


def main_states(states: pl.DataFrame, most: int) -> pl.DataFrame:
    """The rows of the states with most of the time or of the visits. Time alone would drop all that are not timed."""
    measures = pl.col("total_ms", "visits")
    weighted = states.with_columns(weight=pl.max_horizontal((measures / measures.sum()).fill_nan(0)))
    return states.filter(pl.col("state").is_in(commonest(weighted, "state", "weight")[:most]))


def main_failures(failures: pl.DataFrame, rows: int, columns: int) -> tuple[list[str], list[str], pl.DataFrame]:
    """The commonest last good states, the commonest first failing ones, and the pairs of them."""
    good = commonest(failures, "last_good", "runs")[:rows]
    failing = commonest(failures, "first_failing", "runs")[:columns]
    return good, failing, failures.filter(pl.col("last_good").is_in(good), pl.col("first_failing").is_in(failing))
