"""Prerequisites: what had succeeded, in nearly every run, before a state first began."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl

from tracekit.analyses.learning.draft import Flow, LearntMove, LearntState, is_usual
from tracekit.analyses.learning.order import first_steps, precedes

# In one or two runs, everything that came earlier looks like a prerequisite.
_MIN_RUNS = 3


def learn_policy(steps: pl.LazyFrame, visits: Mapping[str, int], failures: Sequence[str], min_share: float) -> Flow:
    first = first_steps(steps)
    earlier = first.drop_nulls("done").select("run", "t1", "done", needed="state")
    pairs = first.select("run", "state", "t0", "id").join(earlier, on="run").filter(precedes("t1", "done", "t0", "id"))
    positions = steps.group_by("run", "state").agg(pl.min("step")).group_by("state").agg(pl.len(), pl.mean("step"))
    met, seen = pl.collect_all([pairs.group_by("state", "needed").len(), positions])
    runs = {state: number for state, number, _ in seen.rows()}
    needs: dict[str, dict[str, int]] = defaultdict(dict)
    for state, needed, count in sorted(met.rows()):
        if is_usual(count, runs[state], min_share) and state not in failures and needed not in failures:
            needs[state][needed] = count
    learnt = []
    for state, _, _ in sorted(seen.rows(), key=lambda row: (row[2], row[0])):
        implied = {further for needed in needs[state] for further in needs[needed]}
        enough = runs[state] >= _MIN_RUNS
        requires = [
            LearntMove(needed, count, runs[state], enough, "" if enough else "too few to tell")
            for needed, count in needs[state].items()
            if needed not in implied
        ]
        learnt.append(LearntState(state, visits[state], requires=requires))
    return Flow(learnt)
