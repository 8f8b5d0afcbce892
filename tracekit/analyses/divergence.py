"""Two runs, step against step, and the first step where they part."""

import json
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import zip_longest
from typing import Literal, NamedTuple

import polars as pl

from tracekit.errors import TracekitError
from tracekit.results.results import Results
from tracekit.results.tables import step_table
from tracekit.values import canonical, parsed
from tracekit.wording import count

# From this many steps on, difflib may skip the commonest ones, since a full search would take minutes.
_LONG = 1500


class ComparedStep(NamedTuple):
    step: int
    state: str
    status: str
    args: str | None

    @property
    def key(self) -> tuple[str, str]:
        """The order of an object's keys, and the spelling of a number, are no difference."""
        return self.state, "" if self.args is None else canonical(parsed(self.args)) or ""


class StepPair(NamedTuple):
    run: ComparedStep | None
    against: ComparedStep | None

    @property
    def difference(self) -> Literal["extra", "missing", "state", "args", "status"] | None:
        """An `extra` step is only in the run, and a `missing` one only in the run that it is set against."""
        if self.run is None or self.against is None:
            return "extra" if self.run else "missing"
        if self.run.state != self.against.state:
            return "state"
        if self.run.key != self.against.key:
            return "args"
        return "status" if self.run.status != self.against.status else None


def aligned_steps(results: Results, run: str, against: str, content: bool) -> list[StepPair]:
    """Equal calls are paired first, and then calls of the same state among those that are left between them."""
    steps = _steps_of(results, [run, against], content)
    return [
        StepPair(*pair)
        for mine, theirs in _blocks(steps[run], steps[against], exact=True)
        for block in _blocks(mine, theirs, exact=False)
        for pair in zip_longest(*block)
    ]


def closest_passed(results: Results, run: str, content: bool) -> str:
    """The other passed run of its task with the most similar states. Statuses and arguments settle a tie."""
    runs, fix = results.main.runs.with_columns(pl.col("run").cast(pl.String)), "or give --against a run's id"
    if not runs["passed"].count():
        raise TracekitError(f"--against passed: no run has a score; name its field with --score, {fix}")
    if (task := runs.filter(run=run)["task"][0]) is None:
        raise TracekitError(f"--against passed: run {run} has no task; name its field with --task, {fix}")
    others = runs.filter(pl.col("run") != run, task=task)
    if not (passed := sorted(others.filter("passed")["run"])):
        unscored = others["passed"].null_count()
        among = count(len(others), "other run") + f", {unscored:,} with no score" * bool(unscored)
        raise TracekitError(
            f"--against passed: no other run of task `{task}` passed (it has {among}); record more trials, {fix}"
        )
    steps = _steps_of(results, [run, *passed], content)

    @cache
    def likeness(other: tuple[Hashable, ...], exact: bool) -> float:
        return _matcher(_keys(steps[run], exact), other).ratio()

    return str(max(passed, key=lambda name: [likeness(_keys(steps[name], each), each) for each in (False, True)]))


def _steps_of(results: Results, runs: Sequence[str], content: bool) -> dict[str, list[ComparedStep]]:
    """Steps that ran at the same time are sorted, since their order is chance."""
    frame = step_table(results, pl.Series(runs), longest=None if content else 0)
    found: dict[str, list[tuple[int, ComparedStep]]] = {run: [] for run in runs}
    for run, wave, step, state, status, data in frame["run", "wave", "step", "state", "status", "data"].rows():
        args = json.loads(data or "{}").get("args") if content else None
        found[run].append((wave, ComparedStep(step, state, status, args)))
    return {
        run: [step for _, step in sorted(own, key=lambda each: (each[0], each[1].key))] for run, own in found.items()
    }


def _keys(steps: Sequence[ComparedStep], exact: bool) -> tuple[Hashable, ...]:
    return tuple((step.key, step.status) if exact else step.state for step in steps)


def _matcher(mine: Sequence[Hashable], theirs: Sequence[Hashable]) -> SequenceMatcher[Hashable]:
    return SequenceMatcher(None, mine, theirs, autojunk=len(mine) * len(theirs) > _LONG**2)


def _blocks(
    mine: Sequence[ComparedStep], theirs: Sequence[ComparedStep], exact: bool
) -> Iterator[tuple[Sequence[ComparedStep], Sequence[ComparedStep]]]:
    """The common beginning comes first. Left alone, difflib may give it up for a longer match further on."""
    left, right = _keys(mine, exact), _keys(theirs, exact)
    unequal = (at for at, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    same = next(unequal, min(len(left), len(right)))
    yield mine[:same], theirs[:same]
    for _, start, end, their_start, their_end in _matcher(left[same:], right[same:]).get_opcodes():
        yield mine[same + start : same + end], theirs[same + their_start : same + their_end]
