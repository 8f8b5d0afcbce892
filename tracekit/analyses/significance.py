"""Exact tests of whether two samples of runs differ. None assumes a distribution, or a large sample."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from itertools import accumulate
from typing import NamedTuple

# Most are near the top, so that even a small slow tail contains one.
_QUANTILES = (0.1, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.995)


class Proportion(NamedTuple):
    hits: int
    runs: int

    @property
    def share(self) -> float:
        return self.hits / self.runs if self.runs else 0.0


@dataclass(frozen=True)
class Sample:
    """One value for each run: the distinct values in rising order, and how many runs had each."""

    values: Sequence[float] = ()
    counts: Sequence[int] = ()
    total: float = 0.0

    @cached_property
    def _up_to(self) -> list[int]:
        return [0, *accumulate(self.counts)]

    @property
    def runs(self) -> int:
        return self._up_to[-1]

    def quantile(self, share: float) -> float:
        return self.values[max(bisect_left(self._up_to, share * self.runs - 1e-9), 1) - 1]

    def over(self, cut: float) -> Proportion:
        return Proportion(self.runs - self._up_to[bisect_right(self.values, cut)], self.runs)

    def raised(self, factor: float, floor: float) -> "Sample":
        return Sample([value * factor + floor for value in self.values], self.counts)


def rate_rise(low: Proportion, high: Proportion) -> float:
    """Fisher's exact test: the chance that `high` has at least this many hits, if both have the same true rate."""
    hits, runs = low.hits + high.hits, low.runs + high.runs
    if high.share <= low.share:
        return 1.0  # The true value is about a half or more, and slow to compute.
    log_first = _log_choose(hits, high.hits) + _log_choose(runs - hits, high.runs - high.hits)
    term = tail = 1.0
    for drawn in range(high.hits, min(hits, high.runs)):
        term *= (hits - drawn) * (high.runs - drawn) / ((drawn + 1) * (low.runs - hits + drawn + 1))
        tail += term
        if term < tail * 1e-12:
            break
    return min(1.0, tail * math.exp(log_first - _log_choose(runs, high.runs)))


def min_p(old: Proportion, new: Proportion) -> float:
    """The lowest p-value that this many hits could give, which is when all are on one side."""
    hits = old.hits + new.hits
    return min(
        rate_rise(Proportion(hits - min(hits, high), low), Proportion(min(hits, high), high))
        for low, high in ((old.runs, new.runs), (new.runs, old.runs))
    )


def sample_rise(low: Sample, high: Sample, factor: float = 1.0) -> tuple[float, float | None]:
    """A p-value that more runs of `high`, by `factor` at least, lie over a quantile of both samples, and that value.

    Runs are only counted, so one huge value weighs no more than any other, and a slower tail is still seen.
    """
    pairs = list(merge(zip(low.values, low.counts, strict=True), zip(high.values, high.counts, strict=True)))
    pooled = Sample([value for value, _ in pairs], [runs for _, runs in pairs])
    below_top = bisect_left(pooled.values, pooled.values[-1])
    if not below_top:
        return 1.0, None
    # The last quantile is where the samples part if they do not overlap at all. No run lies over the top value.
    shares = (*_QUANTILES, low.runs / pooled.runs)
    cuts = {min(pooled.quantile(share), pooled.values[below_top - 1]) for share in shares}
    rises = [
        (min(1.0, len(cuts) * rate_rise(low.over(cut), high.over(cut))), cut)
        for cut in cuts
        if high.over(cut).share >= factor * low.over(cut).share
    ]
    return min(rises, default=(1.0, None))


def detectable_rate(old: Proportion, new_runs: int, level: float) -> float | None:
    """The lowest share of the new runs that would differ significantly from the old share, if any."""
    hits = bisect_left(range(new_runs + 1), True, key=lambda hits: rate_rise(old, Proportion(hits, new_runs)) <= level)
    return hits / new_runs if hits <= new_runs else None


def _log_choose(whole: int, part: int) -> float:
    return math.lgamma(whole + 1) - math.lgamma(part + 1) - math.lgamma(whole - part + 1)
