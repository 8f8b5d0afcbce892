"""A diagram of rules, or of runs laid over their rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tracekit.errors import TracekitError
from tracekit.render.diagram.declared import Declared
from tracekit.render.diagram.detail import COMMONEST, Detail, in_runs, is_tangle, move_in_runs, select
from tracekit.render.diagram.model import DRAWABLE, DiagramModel, DiagramMove, DiagramState, assemble
from tracekit.rules.keys import ANYWHERE
from tracekit.rules.machine import Machine
from tracekit.rules.patterns import is_pattern
from tracekit.wording import clipped, count, listing

if TYPE_CHECKING:
    from tracekit.results.layer import Layer
    from tracekit.results.results import Results


def of_rules(machine: Machine) -> DiagramModel:
    declared = Declared(machine)
    states = [replace(declared.state(name), captions=declared.terms(name)) for name in machine.states]
    notes = ["a policy has no table: any move is legal"] if machine.is_policy else []
    return assemble(str(machine.name), states, declared.moves, declared.boxes, _nested(machine, machine.states), notes)


def of_runs(results: "Results", *, run: str | None = None, min_share: float = 0.0) -> DiagramModel:
    """All runs, or the one whose id begins with `run`. Legal moves of less than `min_share` of runs are left out."""
    if not 0 <= min_share <= 1:
        raise TracekitError(f"min_share is {min_share}; give a share from 0 to 1, such as 0.05")
    return RunGraph(results, run).above(min_share)


def readable(results: "Results", detail: Detail | None, option: str) -> DiagramModel:
    """All runs at a level of detail; by default whole, unless that is a tangle. `option` asks for everything."""
    if detail is not None and detail not in COMMONEST:
        raise TracekitError(f"detail is {detail!r}; give {listing(map(repr, COMMONEST), 'or')}")
    graph = RunGraph(results)
    if detail is None and not graph.is_tangle:
        return graph.above(0.0)
    diagram = graph.at(detail or "main")
    if detail == "all" or not diagram.notes:
        return diagram
    return replace(diagram, notes=[*diagram.notes, f"{option} draws {'everything' if graph.fits else 'more'}"])


class RunGraph:
    """Every state and move of the runs and their rules, counted once for diagrams that draw more or less of them."""

    def __init__(self, results: "Results", run: str | None = None) -> None:
        import polars as pl

        from tracekit.results.selection import run_named

        layer, self._rules = results.main, results.main.rules
        title = count(len(layer.runs), "run")
        if run is not None:
            run = run_named(results, run)
            layer = layer.only(pl.col("run").cast(pl.String) == run)
            title = f"run {clipped(run)}, {layer.runs['outcome'][0]}"
        self._title = title if self._rules.is_blank else f"{self._rules.name}: {title}"
        self._declared = Declared(self._rules)
        self._states, self._shares = _states_and_shares(layer, self._declared, run is not None)
        self.is_tangle = is_tangle(self._shares)
        self.fits = len(self._states) <= DRAWABLE[0] and len(self._shares) <= DRAWABLE[1]

    def above(self, min_share: float) -> DiagramModel:
        states = self._states
        moves = [move for move, share in self._shares.items() if share >= min_share or move.at_fault]
        notes = []
        if hidden := len(self._shares) - len(moves):
            needed = _ends(moves)
            kept = [state for state in states if state.name in needed or {"findings", "unknown"} & {*state.marks}]
            also = f" and {count(len(states) - len(kept), 'state')}" if len(kept) < len(states) else ""
            notes.append(f"left out {count(hidden, 'move')}{also} that under {min_share * 100:g}% of runs took")
            states = kept
        return self._assemble(states, moves, notes, thin=True)

    def at(self, detail: Detail) -> DiagramModel:
        states, moves, notes = select(self._states, list(self._shares), detail)
        states = [in_runs(state, timed=detail != "main") for state in states]
        return replace(self._assemble(states, list(map(move_in_runs, moves)), notes, thin=False), compact=True)

    def _assemble(
        self, states: Sequence[DiagramState], moves: Sequence[DiagramMove], notes: Sequence[str], thin: bool
    ) -> DiagramModel:
        nested = _nested(self._rules, (state.name for state in states))
        return assemble(self._title, states, moves, self._declared.boxes, nested, notes, thin)


def _states_and_shares(
    layer: "Layer", declared: Declared, one_run: bool
) -> tuple[list[DiagramState], dict[DiagramMove, float]]:
    from tracekit.render.diagram import observed

    rules = layer.rules
    states = observed.states_of(layer, declared, one_run)
    shares = observed.moves_of(layer, one_run)
    untaken = _untaken(declared, list(shares))
    visited = {state.name for state in states}
    # A pattern is replaced by the states that fit it, unless an arrow still needs it.
    covered = {name for state in visited for name in rules.profile(state).names if is_pattern(name)} - _ends(untaken)
    # A policy's unvisited states are not drawn: they may be other agents' tools, or steps that it forbids.
    for name in () if rules.is_policy else rules.states:
        if name not in visited and name not in covered:
            state = declared.state(name)
            states.append(replace(state, captions=("not visited",), marks=(*state.marks, "untaken")))
    return states, shares | dict.fromkeys(untaken, 0.0)


def _untaken(declared: Declared, made: Sequence[DiagramMove]) -> list[DiagramMove]:

    def names(state: str | None) -> Iterable[str | None]:
        return [None, ANYWHERE] if state is None else declared.rules.profile(state).names

    fitted = {(source, target) for move in made for source in names(move.source) for target in names(move.target)}
    return [
        replace(move, marks=(*move.marks, "untaken"), count=0)
        for move in declared.moves
        if (move.source, move.target) not in fitted
    ]


def _ends(moves: Iterable[DiagramMove]) -> set[str | None]:
    return {name for move in moves for name in (move.source, move.target)}


def _nested(machine: Machine, states: Iterable[str]) -> dict[str, DiagramModel]:
    inner = {name: of_rules(each) for name, each in machine.inner.items()}
    return {state: each for state in states for name, each in inner.items() if machine.is_any(state, [name])}
