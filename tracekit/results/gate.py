"""What the runs as a whole must meet: enough of them, rates within their allowance, and coverage."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl
from msgspec import Struct

from tracekit.checks.registry import RUN_CHECKS
from tracekit.model import Place
from tracekit.results.layer import Layer, is_called
from tracekit.rules.document import Name
from tracekit.rules.machine import Machine
from tracekit.rules.transitions import TransitionKind
from tracekit.wording import count, listing, percent

USUAL_CONFIDENCE = 0.95


class Coverage(Struct, frozen=True):
    rules: Machine
    states: Sequence[str]
    """Those that no run visited."""
    moves: pl.DataFrame
    """Each declared move, `"*"` aside: `from`, `to` and its `count`."""

    @property
    def untaken(self) -> list[tuple[str, str]]:
        return self.moves.filter(pl.col("count") == 0).select("from", "to").rows()

    @property
    def taken(self) -> int:
        return len(self.moves) - len(self.untaken)

    @property
    def share(self) -> float:
        return self.taken / len(self.moves) if len(self.moves) else 1.0


def coverage_of(layer: Layer) -> Coverage:
    rules = layer.rules
    made = pl.concat([frame.select("from", "state", "transition_kind") for frame in (layer.steps, layer.other_moves)])
    made_counts = made.group_by("from", "state").agg(
        legal=(pl.col("transition_kind") == TransitionKind.LEGAL.value).sum()
    )
    counts = {(str(source), str(move.to)): 0 for source, moves in rules.table.items() for move in moves}
    visited: set[str] = set()
    for source, target, legal in made_counts.collect().rows():
        visited |= (targets := rules.profile(target).names)
        for pair in ((start, end) for start in (rules.profile(source).names if source else ()) for end in targets):
            if pair in counts:
                counts[pair] += legal
    columns = {"from": pl.String, "to": pl.String, "count": pl.UInt32}
    moves = pl.DataFrame([(*pair, number) for pair, number in counts.items()], columns, orient="row")
    return Coverage(rules, [state for state in rules.states if state not in visited], moves)


class GateRate(NamedTuple):
    name: Name
    layer: int
    runs: int
    share: float
    low: float
    high: float
    confidence: float
    allowed: float
    verdict: Literal["within", "unsure", "over"]


class Alarm(NamedTuple):
    name: Literal["min-runs", "max-rate", "min-coverage", "not-recorded", "unused-rule", "unknown-path"]
    severity: Literal["error", "warning"]
    message: str
    help: str
    place: Place


def interval(hits: int, runs: int, confidence: float) -> tuple[float, float]:
    """Wilson's score interval, which stays honest near 0 and for few runs."""
    from statistics import NormalDist

    z = NormalDist().inv_cdf((1 + confidence) / 2)
    middle, reach = hits + z * z / 2, z * math.sqrt(hits * (runs - hits) / runs + z * z / 4)
    return (middle - reach) / (runs + z * z) if hits else 0.0, (middle + reach) / (runs + z * z) if hits < runs else 1.0


class GateResult(Struct, frozen=True, dict=True):
    layers: Sequence[Layer]
    with_coverage: bool = False
    """Measure the coverage of every table, and not only where the gate asks for it."""

    @cached_property
    def rates(self) -> list[GateRate]:
        return [
            _rate(name, at, layer) for at, layer in enumerate(self.layers) for name in layer.rules.keys.gate.max_rate
        ]

    @cached_property
    def coverages(self) -> list[Coverage]:
        return [
            coverage_of(layer)
            for layer in self.layers
            if layer.rules.keys.gate.min_coverage is not None or (self.with_coverage and not layer.rules.is_policy)
        ]

    @cached_property
    def alarms(self) -> list[Alarm]:
        over = (_over(rate, self.layers[rate.layer]) for rate in self.rates if rate.verdict != "within")
        return [*self._too_few(), *over, *self._uncovered()]

    def allows(self) -> pl.Expr:
        """Whether a finding is within an allowance."""
        within = (
            (pl.col("layer") == rate.layer) & is_called(rate.name) for rate in self.rates if rate.verdict != "over"
        )
        return pl.any_horizontal(False, *within)

    def _too_few(self) -> Iterator[Alarm]:
        for layer in self.layers:
            gate = layer.rules.keys.gate
            if gate.min_runs is not None and len(layer.runs) < gate.min_runs:
                message = f"the gate needs {count(gate.min_runs, 'run')}, and the traces hold {len(layer.runs):,}"
                yield Alarm("min-runs", "error", message, "record more, or lower `min_runs`", gate.places["min_runs"])

    def _uncovered(self) -> Iterator[Alarm]:
        for coverage in self.coverages:
            gate = coverage.rules.keys.gate
            if gate.min_coverage is not None and coverage.share < gate.min_coverage:
                untaken = listing((f"{source} -> {target}" for source, target in coverage.untaken), "or", 5)
                yield Alarm(
                    "min-coverage",
                    "error",
                    f"Runs took {percent(coverage.share)} of the moves; the gate needs {asked(gate.min_coverage)}",
                    f"add cases that take {untaken}, or lower `min_coverage`",
                    gate.places["min_coverage"],
                )


def asked(share: float) -> str:
    """A share of the rule file, as it was written."""
    return f"{share * 100:.10g}%"


def _is_of_findings(name: str, layer: Layer) -> bool:
    """Any other name under `max_rate` is a state's."""
    return name in RUN_CHECKS or name in layer.judged


def _rate(name: Name, position: int, layer: Layer) -> GateRate:
    rules, runs = layer.rules, len(layer.runs)
    if _is_of_findings(name, layer):
        hits = layer.findings.filter(is_called(name))["run"].n_unique()
    else:
        hits = len(layer.runs_visiting(lambda state: rules.is_any(state, [name])))
    allowed, confidence = rules.keys.gate.max_rate[name], rules.keys.gate.confidence
    low, high = interval(hits, runs, confidence or USUAL_CONFIDENCE)
    verdict: Literal["within", "unsure", "over"] = "within"
    if hits / runs > allowed:
        verdict = "unsure" if confidence and low <= allowed else "over"
    return GateRate(name, position, hits, hits / runs, low, high, confidence or USUAL_CONFIDENCE, allowed, verdict)


def _over(rate: GateRate, layer: Layer) -> Alarm:
    is_check = _is_of_findings(rate.name, layer)
    what = f"{'have' if is_check else 'visit'} {rate.name}"
    message = f"{percent(rate.share)} of runs ({rate.runs:,}) {what}; the gate allows {asked(rate.allowed)}"
    if rate.verdict == "unsure":
        hint = f"the true rate may be as low as {percent(rate.low)}; more runs would tell"
        return Alarm("max-rate", "warning", message, hint, rate.name.place)
    flag = "--check" if is_check else "--state"
    hint = f"see those runs with `tracekit show {flag} {rate.name}`; fix the agent, or raise the allowance"
    return Alarm("max-rate", "error", message, hint, rate.name.place)
