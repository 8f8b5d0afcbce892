"""Where an unknown framework keeps its steps. Only known attributes were decoded, so a sample is read again, whole."""

import re
import shlex
from collections.abc import Iterator, Mapping, Set
from itertools import islice

import polars as pl
from msgspec.structs import replace

from tracekit.frames import left_join
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.read.projection import Projection
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE
from tracekit.steps.levels import declared_among, declared_part
from tracekit.steps.spans.describe import describe_spans
from tracekit.wording import listing

_SAMPLE_BYTES, _BATCHES, _FILES = 4 << 20, 2, 3
_EVERY_ATTRIBUTE = Projection(frozenset(), frozenset(), frozenset(), "", every_attribute=True)
_NAME = r"^[^\s\d\[{].{0,79}$"
_ID = r"[0-9a-f]{8}[0-9a-f-]*|\d{5,}"
_NAMING_KEY = r"(?i)(step|node|task|tool|state|stage|phase|activity|action|function|name)$"
LOOP_SHARE = 0.75  # Runs only go round if this share of their steps is in states that come more than twice.


def _sampled_spans(inputs: Inputs, files: Iterator[int]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Without the model calls, whose attributes name tools that were only offered or asked for."""
    for position in islice(files, _FILES):
        if position < len(inputs.files) and inputs.files[position].size is None:
            continue  # A pipe gives its bytes only once.
        own = Inputs(
            inputs.files[position : position + 1], inputs.objects if position == len(inputs.files) else (), position
        )
        sample = next(own.shares(_SAMPLE_BYTES)) if own.files else own
        for batch in islice(sample.read(_EVERY_ATTRIBUTE, ReadDiagnostics(inputs.names)), _BATCHES):
            if batch.kind == "spans":
                rows = batch.rows
                yield position, rows.with_columns(is_model=describe_spans(rows, [])["role"].eq_missing("model"))


def _naming_attributes(spans: pl.DataFrame) -> dict[str, pl.Series]:
    """The attributes whose values could be names, each with those values in the order of time."""
    spans = spans.filter(~pl.col("is_model")).sort("start")
    keys = (name for name in spans.columns if name.startswith("@") and not re.search(r"\.\d+(\.|$)", name))
    values = {key[1:]: spans[key].drop_nulls() for key in keys}
    return {key: each for key, each in values.items() if len(each) and each.str.contains(_NAME).all()}


def attribute_with_states(inputs: Inputs, lines: Mapping[int, Set[int]], rules: Machine) -> str | None:
    """The level at which the spans on these lines show most declared states. One alone could be chance."""
    shown: dict[str, set[str]] = {}
    for file, spans in _sampled_spans(inputs, iter(sorted(lines))):
        for key, values in _naming_attributes(spans.filter(pl.col("line").is_in(list(lines[file])))).items():
            states = (declared_part(state, rules) for state in map(rules.state_named, values.unique()) if state)
            shown.setdefault(key, set()).update(declared_among(states, rules))
    best = max(sorted(shown), key=lambda key: len(shown[key]), default=None)
    return ATTRIBUTE + best if best and len(shown[best]) >= min(2, len(rules.states)) else None


def with_level_hint(rules: Machine, level: str) -> Machine:
    return Machine(replace(rules.keys, trace=replace(rules.trace, hinted_level=level)), rules.inner, rules.notes)


def likely_steps(inputs: Inputs) -> list[str]:
    """Lines that each name some span names or an attribute that look like steps, with the flags that pick them."""
    samples = [spans for _, spans in _sampled_spans(inputs, iter(range(len(inputs.names))))]
    if not samples:
        return []
    spans = pl.concat(samples, how="diagonal_relaxed")
    spans = spans.filter(pl.col("trace").eq_missing(pl.col("trace").mode().sort().first()))  # The longest trace.
    found = {key: steps for key, values in _naming_attributes(spans).items() if (steps := _as_steps(values))}
    keys = sorted(filter(re.compile(_NAMING_KEY).search, found), key=lambda key: (-len(found[key]), key))
    lines = [f"the attribute {key} ({listing(found[key], most=6)}): use --level {ATTRIBUTE}{key}" for key in keys[:1]]
    return [*_likely_names(spans), *lines]


def _as_steps(names: pl.Series) -> list[str]:
    """The distinct names, unless they are too few, hold ids, or only go round in a loop."""
    counts = names.unique_counts()
    is_loop = counts.filter(counts > 2).sum() >= LOOP_SHARE * len(names)
    return (
        []
        if len(counts) < 3 or is_loop or names.str.contains(_ID).any()
        else names.unique(maintain_order=True).to_list()
    )


def _likely_names(spans: pl.DataFrame) -> list[str]:
    """The most different names that stand under parents of one name. All above and beside them are to be ignored."""
    spans, models = spans.sort("start"), spans.filter("is_model")["name"].unique(maintain_order=True).to_list()
    spans = left_join(
        spans.select("parent", "name"), spans.select(parent="id", above="name").unique("parent"), "parent"
    )
    children = {above: rows["name"] for (above,), rows in spans.group_by("above", maintain_order=True)}
    # A name that stands between all the others is a model call that no dialect knows.
    groups = (
        names.filter(
            names.to_frame()
            .select((pl.len().over("name") * 2 < len(names)) & ~pl.col("name").is_in(models))
            .to_series()
        )
        for above, names in children.items()
        if above
    )
    if not (steps := max(map(_as_steps, groups), key=len, default=[])):
        return []
    ignored: list[str | None] = [None]
    for name in ignored:
        ignored += [each for each in dict.fromkeys(children.get(name, ())) if each not in (*steps, *ignored)]
    flags = "".join(f" --ignore {shlex.quote(re.sub(_ID, '*', str(name)))}" for name in ignored[1:13])
    return [f"the span names {listing(steps, most=6)}: use --level spans{flags}"]
