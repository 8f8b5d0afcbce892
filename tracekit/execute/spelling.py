"""The paths that the start of an input has, to suggest a spelling for one that no step had."""

from contextlib import closing
from itertools import islice

from msgspec.structs import replace

from tracekit.errors import TracekitError
from tracekit.execute.decode import DecodedRows, Decoder, projection_for
from tracekit.execute.options import OutputNeeds
from tracekit.read.diagnostics import ReadDiagnostics
from tracekit.read.inputs import Inputs
from tracekit.results.layer import Layer
from tracekit.rules.machine import Machine
from tracekit.rules.paths import field_of
from tracekit.steps.activities import DATA, data_columns
from tracekit.values import Value, parsed
from tracekit.wording import nearest

_SAMPLE_BYTES = 2 << 20
_VALUES_PER_COLUMN, _VALUES_PER_FIELD = 1000, 20
_BATCHES = _DEPTH = 3


def sampled_paths(inputs: Inputs, rules: Machine) -> set[str]:
    """Only the paths that rules name were decoded, so this reads again. A pipe or a large document gives none."""
    found: set[str] = set()
    if not inputs.size or ((sample := next(inputs.shares(_SAMPLE_BYTES))).size or 0) > 4 * _SAMPLE_BYTES:
        return found
    with closing(Decoder([rules], OutputNeeds(content=True), inputs.names).decode(sample, 1, None)) as pieces:
        first = [piece.rows for piece in islice(pieces, _BATCHES) if isinstance(piece, DecodedRows)]
    for name, values in ((name, rows[name]) for rows in first for name in data_columns(rows)):
        for text in values.drop_nulls().unique(maintain_order=True).head(_VALUES_PER_COLUMN):
            found.update(_paths(field_of(name.removeprefix(DATA)), text, _DEPTH))
    return found


def require_score_fields(inputs: Inputs, layer: Layer) -> None:
    """A field that no run has is most likely misspelt, and would leave every run without a score or a task."""
    trace, runs = layer.rules.trace, layer.runs
    named = {"score": (trace.score, runs["score"].count() + runs["bad_score"].sum())}
    for key, (field, found) in (named | {"task": (trace.task, runs["task"].count())}).items():
        if field and not found:
            close = nearest(field, sorted(_sampled_fields(inputs, layer.rules) - {field}))
            fix = f"did you mean `{close}`?" if close else "name it as the trace spells it, on a step or its run"
            raise TracekitError(f"{trace.places[key]}: no run has the {key} `{field}`; {fix}")


def _sampled_fields(inputs: Inputs, rules: Machine) -> set[str]:
    """The keys and attributes in the input's first batch. A pipe gives none."""
    if any(file.size is None for file in inputs.files):
        return set()
    projection = replace(projection_for([rules], OutputNeeds(content=True)), every_attribute=True, by_span_name=())
    return {
        path
        for batch in islice(inputs.read(projection, ReadDiagnostics(inputs.names)), 1)
        for column in batch.rows.select("^@.*$")
        for text in column.drop_nulls().head(_VALUES_PER_FIELD)
        for path in _paths(column.name[1:], text, _DEPTH)
    }


def _paths(path: str, value: Value, depth: int) -> list[str]:
    members = inside.items() if depth and isinstance(inside := parsed(value), dict) else ()
    return [path, *(each for key, member in members for each in _paths(f"{path}.{key}", member, depth - 1))]
