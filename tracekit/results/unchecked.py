"""What the rules ask for, and the input gives no way to check."""

from collections.abc import Iterator

import polars as pl

from tracekit.checks.registry import optional_checks
from tracekit.results.layer import Layer
from tracekit.wording import count, listing


def idle_checks(layer: Layer) -> dict[str, list[str]]:
    """The checks that did not run, by what they lack."""
    idle: dict[str, list[str]] = {}
    for check in optional_checks(layer.rules):
        needs = check.needs
        if needs and needs.unless not in layer.rules.trace.places and not layer.known_paths >= set(needs.paths):
            idle.setdefault(needs.words, []).append(check.name)
    return idle


def unchecked_notes(layer: Layer) -> Iterator[str]:
    for lack, names in idle_checks(layer).items():
        yield f"{listing(names, 'and')} did not run: the traces do not record {lack}"
    rules = layer.rules
    if any(move.on and move.places["on"].file in rules.keys.imported for move in rules.all_moves):
        moves = layer.steps.filter(pl.col("step") > 1, pl.col("event").is_null()).select(pl.len()).collect().item()
        if moves:
            yield f"no event was recorded for {count(moves, 'move')}, so only the order of states was checked there"
