"""A draft of rules, from runs that were read with every move allowed."""

from collections.abc import Iterable

import polars as pl
from msgspec.structs import replace

from tracekit.analyses.learning.draft import Draft, LearntRetries, is_common
from tracekit.analyses.learning.order import OVERLAPS_PREVIOUS, numbered
from tracekit.analyses.learning.policy import learn_policy
from tracekit.analyses.learning.table import learn_table
from tracekit.errors import TracekitError
from tracekit.results.layer import Layer
from tracekit.rules.patterns import is_pattern
from tracekit.wording import count, listing

_MAX_STATES = 500
_LONGEST_NAME = 100  # Even with every character escaped, it is within the 1,024 that YAML allows a key.


def overlaps(layer: Layer) -> bool:
    return bool(layer.steps.select(OVERLAPS_PREVIOUS.any()).collect().item())


def draft_of(layer: Layer, is_policy: bool, min_share: float) -> Draft:
    seen: dict[str, int] = dict(layer.steps.group_by("state").len().collect().rows())
    _require_learnable(layer, len(seen))
    names = _writable_names(sorted(seen))
    visits = {names[state]: number for state, number in seen.items()}
    failures = [state for state in visits if layer.rules.profile(state).failure]
    steps = numbered(layer.steps, names)
    warnings = {}
    if is_policy:
        flow = learn_policy(steps, visits, failures, min_share)
    else:
        flow = learn_table(steps, overlaps(layer), visits, failures, min_share)
        failed = int((layer.runs["outcome"] == "failed").sum())
        warnings = {"failed-run": failed} if is_common(failed, len(layer.runs), min_share) else {}
    return Draft(
        flow=flow,
        is_policy=is_policy,
        min_share=min_share,
        trace=replace(layer.rules.trace, level=layer.level),
        runs=len(layer.runs),
        steps=layer.step_count,
        longest=layer.runs.select(pl.col("last_step").max()).item(),
        retries=_retries(steps),
        aliases={name: state for state, name in names.items() if name != state},
        warnings=warnings,
    )


def _require_learnable(layer: Layer, states: int) -> None:
    levels = dict.fromkeys(level for survey in layer.surveys.values() for level in survey.listed)
    others = listing((level for level in levels if level != layer.level), "or")
    other = f", or try --level {others}" if others else ""
    if not states:
        runs = count(len(layer.runs), "run")
        raise TracekitError(
            f"no step at level {layer.level} in {runs}, so there is nothing to learn; "
            f"see what was read with `tracekit inspect`{other}"
        )
    if states > _MAX_STATES:
        raise TracekitError(
            f"level {layer.level} has {states:,} states, and at most {_MAX_STATES} can be learnt; "
            f"if names hold ids, join them as in --rename 'fetch *=fetch'{other}"
        )


def _writable_names(states: Iterable[str]) -> dict[str, str]:
    """A name for each state. It is changed if it would be read as a pattern, or cannot be a key in YAML."""
    names = {state: state for state in states}
    for state in names:
        if is_pattern(state) or state == "<<" or len(state) > _LONGEST_NAME:
            name = state.replace("*", "star")[:_LONGEST_NAME]
            while name in names.values():
                name += "_"
            names[state] = name
    return names


def _retries(steps: pl.LazyFrame) -> dict[str, LearntRetries]:
    in_run = steps.drop_nulls("retried").group_by("run", "retried").len("tries")
    tries = pl.col("tries")
    found = in_run.group_by("retried").agg(pl.len(), usual=tries.quantile(0.5, "lower"), most=tries.max())
    return {state: LearntRetries(runs, int(usual), most) for state, runs, usual, most in found.collect().rows()}
